"""PostgreSQL's dialect, which clients send to the server's second port."""
