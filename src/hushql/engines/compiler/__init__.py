"""TRUSTED. Turns a relation into one SQL statement."""
