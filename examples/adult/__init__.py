"""A mean and a commonest value on census rows, by hushql and by the textbook route."""
