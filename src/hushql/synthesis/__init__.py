"""Decides what to measure for a synthetic table, and fits a model to it. It sees public and released values only."""
