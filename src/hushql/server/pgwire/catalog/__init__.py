"""`pg_catalog`, `information_schema` and `hushql.budget`, from public knowledge alone."""
