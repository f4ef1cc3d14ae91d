"""Fills the lineage graph by watching the code run."""
