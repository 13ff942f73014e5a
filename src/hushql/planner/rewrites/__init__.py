"""Changes to a query that let it be bounded, or measured with less noise."""
