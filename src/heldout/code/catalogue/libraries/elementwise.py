"""Packages whose other functions convert one value, text or image at a time."""

from heldout.code.catalogue.entries import Library

LIBRARY = Library(("math", "statistics", "re", "cv2", "nltk"), traits="elementwise")
