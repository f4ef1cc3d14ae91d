"""The table audit: prepare the table, run the checks and the ablation, and build the report."""
