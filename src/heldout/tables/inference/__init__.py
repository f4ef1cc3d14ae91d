"""Inference of column types, number formats and date formats from text."""
