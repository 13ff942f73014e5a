"""TRUSTED. Contribution bounding: sums to which no owner adds more than a bound."""
