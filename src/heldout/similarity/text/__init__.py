"""Test texts inside training texts: verbatim, edited or paraphrased."""
