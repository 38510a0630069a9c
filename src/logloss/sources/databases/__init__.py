"""The result of a query as a part: DuckDB and SQLite files, and PostgreSQL servers. All are opened read-only."""
