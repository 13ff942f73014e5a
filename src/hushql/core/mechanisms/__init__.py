"""TRUSTED. The mechanisms, which turn exact values into noisy ones."""
