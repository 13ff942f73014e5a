"""Guesses a file's layout and types from its rows. Only public tables and the owner's tools may use it."""
