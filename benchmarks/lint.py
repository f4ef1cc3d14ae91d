"""Agreement of `heldout lint` with published labels, and its speed beside ml-leakproof.

Set HELDOUT_NOTEBOOKS to the `data` directory of github.com/tahh1/data-leakage-detection at commit
8103ad7e780c84fb244b1fd858dd238b2953f1e2. Without it, only the speed on our own programs is shown.
"""

import argparse
import csv
import hashlib
import os
import shutil
from collections import Counter
from pathlib import Path

import heldout
from benchmarks.timing import HELDOUT, compare_timings, print_table, time_command

PROGRAMS = Path(__file__).parents[1] / "tests/programs"
# The label's column, its rules, and the target.
KINDS = {
    "preparation": (
        "preproc GT",
        {"fit-before-split", "labels-before-split", "refit-on-test"},
        0.9,
    ),
    "overlap": ("overlap GT", {"resample-before-split", "scored-on-training-rows"}, 0.8),
}


def is_held_out(name):
    """A third of the files, of which few were read while the rules were worked on."""
    return int(hashlib.sha256(name.encode()).hexdigest(), 16) % 3 == 0


def measure_agreement(data):
    with open(data / "Additional Labeled Data.csv", newline="") as file:
        labels = {f"{row['File']}.py": row for row in csv.DictReader(file, delimiter=";")}
    findings = heldout.lint(data / "Experiment1").get_failing_findings()
    for kind, (column, rules, target) in KINDS.items():
        flagged = {
            Path(finding.location.path).name for finding in findings if finding.rule in rules
        }
        for part, held_out in (("read", False), ("set aside", True)):
            counts = Counter(
                (name in flagged, float(row[column]) == 1)
                for name, row in labels.items()
                if is_held_out(name) == held_out
            )
            both, heldout_result, peer_result = (
                counts[True, True],
                counts[True, False],
                counts[False, True],
            )
            yield (
                kind,
                part,
                both,
                heldout_result,
                peer_result,
                2 * both / (2 * both + heldout_result + peer_result),
                target,
            )


def measure_speed(paths, repeats):
    peer = shutil.which("ml-leakproof")
    if not peer:
        print("ml-leakproof is not on PATH, and is skipped.\n")
    for name, path in paths.items():
        contenders = {"heldout": time_command(HELDOUT, "lint", "--format", "json", path)}
        if peer:
            contenders["peer"] = time_command(
                peer, "check", "--format", "json", path, exit_codes=(0, 1, 2)
            )
        timings = compare_timings(contenders, repeats)
        heldout_result = timings["heldout"]
        ratio = timings["peer"].cpu_seconds / heldout_result.cpu_seconds if peer else "-"
        yield (
            name,
            heldout_result.seconds,
            heldout_result.cpu_seconds,
            heldout_result.megabytes,
            ratio,
            "3x",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    paths = {"one script": PROGRAMS / "leak_in_functions.py", "our programs": PROGRAMS}
    if directory := os.environ.get("HELDOUT_NOTEBOOKS"):
        header = ["Leak", "Files", "Both", "Only heldout", "Only the label", "F1", "Target"]
        print_table(header, measure_agreement(Path(directory)))
        if not quick:
            paths["462 real scripts"] = Path(directory) / "Experiment1"
    else:
        print("HELDOUT_NOTEBOOKS is not set, so the labelled notebooks are skipped.\n")
    header = ["Input", "Seconds", "CPU seconds", "MB", "ml-leakproof's CPU over ours", "Target"]
    print_table(header, list(measure_speed(paths, 1 if quick else 3)))


if __name__ == "__main__":
    main()
