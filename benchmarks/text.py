"""Text contamination beside rensa, lm-eval and semhash: python -m benchmarks.text [--quick].

HELDOUT_TEXTS names a directory with checkouts of openai/grade-school-math,
lm-sys/llm-decontaminator and mhjabreel/CharCnn_Keras. HELDOUT_PEER_PYTHONS lists the interpreters
that have the peers, separated as in PATH.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.text_corpus import KINDS, write_corpus
from benchmarks.timing import HELDOUT, compare_timings, print_table, time_command

_PEERS = ("rensa", "lm_eval", "semhash")
_DOCUMENT_COUNT = 50_000
# The thresholds were chosen on seed 1.
_SEED = 2


def find_peer_python(peer: str) -> str | None:
    code = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec({peer!r}))"
    pythons = os.environ.get("HELDOUT_PEER_PYTHONS", sys.executable).split(os.pathsep)
    return next((p for p in pythons if not subprocess.run([p, "-c", code]).returncode), None)


def read_flagged_rows(directory: Path, name: str) -> set[int]:
    if name in _PEERS:
        return set(json.loads((directory / f"{name}.json").read_text()))
    with (directory / f"{name}.csv").open(newline="") as file:
        return {int(line["row"]) - 1 for line in csv.DictReader(file) if line["part"] == "test"}


def run_benchmark(sources: Path, document_count: int, names: list[str], repeats: int) -> None:
    with TemporaryDirectory() as temporary:
        directory = Path(temporary)
        kinds = write_corpus(sources, directory, document_count, _SEED)
        audit = [HELDOUT, "audit", directory / "train.jsonl", "--test", directory / "test.jsonl"]
        contenders = {}
        for name in names:
            if name not in _PEERS:
                rows_out = ["--rows-out", directory / f"{name}.csv"]
                contenders[name] = time_command(*audit, *name.split()[1:], *rows_out)
            elif python := find_peer_python(name):
                script = Path(__file__).with_name("text_peers.py")
                contenders[name] = time_command(python, "-P", script, name, directory)
            else:
                print(f"{name} is not installed, and was skipped.\n")
        rows = []
        for name, timing in compare_timings(contenders, repeats).items():
            counts = Counter(kinds[row] for row in read_flagged_rows(directory, name))
            flagged = (counts[kind] for kind in (*KINDS, "clean"))
            rows.append((name, *flagged, timing.cpu_seconds, round(timing.megabytes or 0)))
    print(f"{document_count:,} training documents; 100 test questions of each kind\n")
    print_table(("Tool", *KINDS, f"of {kinds.count('clean')} clean", "CPU s", "MB"), rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the documents")
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()
    if not (sources := os.environ.get("HELDOUT_TEXTS")):
        print("HELDOUT_TEXTS is not set, so this benchmark was skipped.")
        sys.exit()
    count = _DOCUMENT_COUNT // (10 if options.quick else 1)
    modes = ["heldout", "heldout --semantic"]
    run_benchmark(Path(sources), count, [*modes, *_PEERS], options.repeats)
    run_benchmark(Path(sources), 10 * count, modes, 1)
