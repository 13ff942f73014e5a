"""Uses released answers again, free: for the same question, or as published tables."""
