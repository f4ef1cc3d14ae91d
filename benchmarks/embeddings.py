"""Recall, false positives and CPU time on generated embeddings, at two sizes."""

import argparse
import time

import numpy as np
import pyarrow as pa

import heldout
from benchmarks.timing import print_table

DIMENSION, COPY_COUNT = 384, 300


def generate_vectors(row_count):
    """Return clusters of about 50 vectors, whose cosines range from 0.67 to 0.98 by cluster."""
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((row_count // 50, DIMENSION), np.float32)
    spreads = rng.uniform(0.15, 0.7, len(centres)).astype(np.float32)
    members = rng.integers(len(centres), size=row_count)
    noise = rng.standard_normal((row_count, DIMENSION), np.float32)
    return centres[members] + spreads[members, None] * noise


def count_flagged_rows(train, test):
    train, test = (
        pa.table({"vector": pa.FixedSizeListArray.from_arrays(x.ravel(), DIMENSION)})
        for x in (train, test)
    )
    findings = heldout.audit(train, test=test, score=False).get_failing_findings()
    return sum(finding.rows for finding in findings)


def measure_size(row_count):
    """Audit the clean split, then one whose test rows are copies at a cosine of about 0.998."""
    train, clean = np.split(generate_vectors(row_count), [int(0.8 * row_count)])
    noise = np.random.default_rng(1).standard_normal((COPY_COUNT, DIMENSION), np.float32)
    found_count = count_flagged_rows(train, train[:COPY_COUNT] + 0.07 * noise)
    start = time.process_time()
    false_positives = f"{count_flagged_rows(train, clean)} of {len(clean):,}"
    seconds = time.process_time() - start
    return f"{row_count:,}", f"{found_count} of {COPY_COUNT}", false_positives, seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    sizes = (2_000,) if parser.parse_args().quick else (10_000, 100_000)
    print_table(["Vectors", "Copies found", "Clean flagged", "CPU s"], map(measure_size, sizes))
