"""The HTTP routes and the console: a thin shell over the service."""
