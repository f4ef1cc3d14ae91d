"""Recall and false positives of the audit, given only the target.

    python -m benchmarks.detection [--quick] [--tables DIRECTORY]

DIRECTORY holds real tables and a manifest.json with their labels.
"""

import argparse
import json
import os
from itertools import product
from pathlib import Path

import heldout
from benchmarks.planted import CLEAN, LEAKY, generate_table
from benchmarks.timing import print_table

TABLES = Path(os.environ.get("HELDOUT_TABLES", Path(__file__).parents[2] / "shared/tables"))


def has_finding(findings, rule, columns):
    """Return whether a finding has `rule` and, if `columns` is not empty, one of them."""
    return any(a.rule == rule and (not columns or set(columns) & set(a.columns)) for a in findings)


def evaluate_real_tables(directory):
    labelled = found = clean = false_positives = 0
    misattributed, disagreements = [], []
    for table in json.loads((directory / "manifest.json").read_text())["tables"]:
        findings = heldout.audit(
            directory / table["file"], table["target"], score=False
        ).get_failing_findings()
        tolerated = set(table["tolerated"])
        findings = [a for a in findings if not (a.columns and tolerated.issuperset(a.columns))]
        missed = [
            leak
            for leak in table["leaks"]
            if not has_finding(findings, leak["rule"], leak["columns"])
        ]
        labelled += len(table["leaks"])
        found += len(table["leaks"]) - len(missed)
        leaking_columns = tolerated.union(*(leak["columns"] for leak in table["leaks"]))
        if table["leaks"]:
            misattributed += sorted(
                {column for a in findings for column in a.columns} - leaking_columns
            )
        else:
            clean, false_positives = clean + 1, false_positives + bool(findings)
        rules = {leak["rule"] for leak in table["leaks"]}
        extra = [
            a for a in findings if a.rule not in rules or not leaking_columns.issuperset(a.columns)
        ]
        disagreements += [
            (table["file"], "missed", leak["rule"], leak["columns"]) for leak in missed
        ]
        disagreements += [(table["file"], "not labelled", a.rule, list(a.columns)) for a in extra]
    print_table(
        ["Real tables", "Measured", "Target"],
        [
            ["Labelled leaks raised", f"{found} of {labelled}", "90%"],
            ["Clean tables with a finding", f"{false_positives} of {clean}", "at most 1"],
            ["Columns wrongly reported", len(misattributed), "at most 2"],
        ],
    )
    print_table(["Table", "Disagreement", "Rule", "Columns"], disagreements)


def evaluate_generated_tables(sizes, seeds):
    runs, disagreements, totals = list(product(sizes, seeds)), [], []
    for kind, generators in (
        ("clean", {k: (v, None, ()) for k, v in CLEAN.items()}),
        ("leaky", LEAKY),
    ):
        error_count = 0
        for (name, (generator, rule, columns)), (rows, seed) in product(generators.items(), runs):
            findings = heldout.audit(
                generate_table(generator, rows, seed), "y", score=False
            ).get_failing_findings()
            if not has_finding(findings, rule, columns) if rule else findings:
                error_count += 1
                disagreements.append((name, rows, seed, [(a.rule, *a.columns) for a in findings]))
        totals.append((kind, f"{error_count} of {len(generators) * len(runs)}"))
    print_table(
        ["Generated tables", "Measured", "Target"],
        [
            ["Clean, with a finding", totals[0][1], "under 2%"],
            ["Leak missed", totals[1][1], "none"],
        ],
    )
    print_table(["Generator", "Rows", "Seed", "Findings"], disagreements)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--tables", type=Path, default=TABLES)
    options, _ = parser.parse_known_args()
    if options.tables.is_dir():
        evaluate_real_tables(options.tables)
    else:
        print(f"Real tables skipped: there is no {options.tables}.\n")
    sizes = (80, 1_000) if options.quick else (80, 200, 1_000, 5_000)
    evaluate_generated_tables(sizes, range(100, 102 if options.quick else 110))


if __name__ == "__main__":
    main()
