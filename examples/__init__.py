"""Policies and queries for public data sets, and the two worked examples that run on them."""
