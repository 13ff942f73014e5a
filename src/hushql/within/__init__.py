"""Asking for accuracy: which rounds to measure, and what they mean together. It sees only released values."""
