"""Build the lineage graph by abstract interpretation, without importing or running the code."""
