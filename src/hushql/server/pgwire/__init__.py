"""PostgreSQL's wire protocol: a second thin shell over the service."""
