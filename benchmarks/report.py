"""The size and cost of reports with many findings, and the time that the demo takes."""

import argparse
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import heldout
from benchmarks.timing import HELDOUT, compare_timings, print_table, time_call, time_command
from heldout.rules import get_rule


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    with tempfile.TemporaryDirectory() as directory:
        example, script = get_rule("fit-before-split"), Path(directory, "train.py")
        script.write_text(example.setup + example.wrong)
        single_finding = heldout.lint(script)
    rows = []
    for count in (1, 1_000) if quick else (1, 1_000, 10_000):
        report = replace(single_finding, findings=single_finding.findings * count)
        timings = compare_timings(
            {"text": time_call(partial(repr, report)), "page": time_call(report.to_html)}
        )
        times = [1000 * timing.cpu_seconds for timing in timings.values()]
        rows.append([f"{count:,}", *times, len(report.to_html().encode()) / 1000, "under 300"])
    print_table(["Findings", "Text, CPU ms", "Page, CPU ms", "Page, KB", "Target, KB"], rows)

    demo = compare_timings(
        {"demo": time_command(HELDOUT, "demo", exit_codes=[0])}, 1 if quick else 3
    )["demo"]
    print_table(
        ["Command", "Seconds", "CPU seconds", "Target, seconds"],
        [["heldout demo", demo.seconds, demo.cpu_seconds, "under 60"]],
    )


if __name__ == "__main__":
    main()
