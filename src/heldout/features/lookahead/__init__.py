"""Black-box detection of look-ahead bias in a feature function."""
