"""The DuckDB and Spark engines behind one interface."""
