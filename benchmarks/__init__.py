"""Measures accuracy and speed. `make bench` runs it; docs/benchmarks.md holds the figures."""
