"""TRUSTED. Whose each row is, and how many rows one unit can change."""
