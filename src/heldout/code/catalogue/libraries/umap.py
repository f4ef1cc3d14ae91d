"""UMAP."""

from heldout.code.catalogue.entries import Library, declare

LIBRARY = Library(("umap",), entries=[declare("UMAP", "unsupervised")])
