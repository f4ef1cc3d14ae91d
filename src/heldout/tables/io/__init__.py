"""File formats and in-memory tables: reading and writing."""
