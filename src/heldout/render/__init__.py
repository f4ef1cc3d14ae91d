"""Renderers: a Report in, text out, and no logic."""
