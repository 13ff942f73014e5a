"""TRUSTED. Turns the algebra into SQL that cannot fail on any row, and runs it."""
