"""Table checks: one module per rule. Discovery runs on a sample; counts cover every row."""
