"""PostgreSQL 15 and newer, through psycopg."""
