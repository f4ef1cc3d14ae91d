"""Copies of images: decoding, candidate search, alignment and calibration."""
