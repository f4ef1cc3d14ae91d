"""Target leakage: a feature is the target, derives from it, or is recorded after it."""
