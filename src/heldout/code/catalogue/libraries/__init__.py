"""One data-only module for each library. Each defines `LIBRARY`, and is discovered on import."""
