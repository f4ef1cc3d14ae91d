"""Columns of text, images and embeddings: their detection, digests and streaming."""
