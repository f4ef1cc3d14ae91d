"""Adapters, which read the objects of deep learning frameworks. They import no framework."""
