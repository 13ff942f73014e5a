"""Four questions on a real shop's skewed data, by hushql and by the textbook route."""
