"""Exact and near-duplicate detection behind one matcher interface."""
