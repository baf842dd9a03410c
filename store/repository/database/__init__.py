"""The connection, the tables and their migration."""
