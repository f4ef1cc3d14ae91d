"""Leak detection in code: `static` and `runtime` build a lineage graph, and `checks` read it."""
