"""How many real training programs `lint` follows, and how many leaks planted in them it finds.

Set HELDOUT_PROGRAMS to a directory with one subdirectory for each repository. It is copied, and
never changed or run.
"""

import argparse
import json
import os
import random
import re
import shutil
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import heldout
from benchmarks.mutants import iter_mutants
from benchmarks.timing import print_table
from heldout.code.graph.sources import read_source
from heldout.code.static.discovery import discover_files

# A file belongs to the first framework whose pattern matches its code.
FRAMEWORKS = {
    "Spark ML": r"import pyspark\.ml|from pyspark\.ml",
    "Lightning": r"(import|from) (pytorch_)?lightning",
    "Hugging Face Trainer": r"Trainer\([^)]*train_dataset",
    "Forecasting": r"(import|from) (\w*prophet|sktime|statsforecast|statsmodels\.tsa)",
    "Keras": r"(import|from) (keras|tensorflow)",
    "PyTorch": r"import torch",
    "Boosters": r"(import|from) (xgboost|lightgbm|catboost)",
    "scikit-learn": r"from sklearn",
}
TRAINS = re.compile(r"\.fit\(|\.backward\(|trainer\.train\(|(xgb|lgb)\.train\(")
EVALUATES = re.compile(
    r"\.(evaluate|score|predict\w*|forecast|get_forecast|test|validate)\(|\.eval\(\)|cross_val"
    r"|validation_(data|split|step)|eval_dataset"
)
MUTANTS_PER_FILE = 2


def read_code(source):
    lines = (line for cell in source.cells for line in cell.lines)
    return "\n".join(line for line in lines if not line.lstrip().startswith("#"))


def iter_programs(directory, file_limit):
    """Yield the files that train and evaluate, at most `file_limit` of each repository."""
    for repository in sorted(path for path in directory.iterdir() if path.is_dir()):
        files, programs = discover_files([repository]), []
        random.Random(0).shuffle(files)
        for file in files:
            code = read_code(source := read_source(file))
            names = [name for name, pattern in FRAMEWORKS.items() if re.search(pattern, code)]
            if names and TRAINS.search(code) and EVALUATES.search(code):
                programs.append((names[0], source))
            if len(programs) == file_limit:
                break
        yield from programs


def list_mutants(program):
    """Return the mutants of `program` and of the modules beside it that it imports."""
    modules = re.findall(r"^from (\w+) import", read_code(program), re.MULTILINE)
    paths = (program.path.with_name(f"{module}.py") for module in dict.fromkeys(modules))
    sources = [program, *(read_source(path) for path in paths if path.is_file())]
    program_text = "\n".join(map(read_code, sources))
    return [
        (source, cell, mutant)
        for source in sources
        for cell in source.cells
        for mutant in iter_mutants("\n".join(cell.lines), cell.statements, program_text)
    ]


def lint_mutant(program, source, cell, mutant):
    original, text = source.path.read_bytes(), mutant.text
    if source.is_notebook:
        notebook = json.loads(original)
        notebook["cells"][cell.number - 1]["source"] = text
        text = json.dumps(notebook)
    source.path.write_text(text, encoding="utf-8")
    try:
        return heldout.lint(program.path)
    finally:
        source.path.write_bytes(original)


def measure_program(program, counts, verbose):
    report = heldout.lint(program.path)
    evaluations = report.evaluations
    counts.update(files=1, some=int(evaluations.followed > 0), total=evaluations.total)
    counts.update(
        whole=int(0 < evaluations.followed == evaluations.total), followed=evaluations.followed
    )
    for item in (*report.get_failing_findings(), *report.unchecked) if verbose else ():
        if item.location and item.rule != "group-overlap":
            text = getattr(item, "message", None) or item.reason
            position = f"{item.location.path}:{item.location.cell}:{item.location.line}"
            print(f"{getattr(item, 'severity', 'unknown')}: {position} {item.rule}: {text}")
    broken_rules = {finding.rule for finding in report.get_failing_findings()}
    mutants = [item for item in list_mutants(program) if broken_rules.isdisjoint(item[2].rules)]
    random.Random(program.path.name).shuffle(mutants)
    by_operator = {mutant.operator: (source, cell, mutant) for source, cell, mutant in mutants}
    for source, cell, mutant in list(by_operator.values())[:MUTANTS_PER_FILE]:
        mutated = lint_mutant(program, source, cell, mutant)
        outcome = "unchecked"
        if any(finding.rule in mutant.rules for finding in mutated.get_failing_findings()):
            outcome = "found"
        elif any(item.rule == mutant.rules[0] for item in mutated.passed):
            outcome = "passed"
        counts.update([outcome, "planted"])
        if verbose and outcome != "found":
            line = mutant.text.split("\n")[mutant.line - 1].strip()[:80]
            print(f"{outcome}: {source.path}:{cell.number}:{mutant.line} {mutant.operator}: {line}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument(
        "--verbose", action="store_true", help="list findings, unknown calls and misses"
    )
    arguments = parser.parse_args()
    if not (directory := os.environ.get("HELDOUT_PROGRAMS")):
        print("HELDOUT_PROGRAMS is not set, so the mutation benchmark is skipped.\n")
        return
    counts = defaultdict(Counter)
    with tempfile.TemporaryDirectory() as temporary_directory:
        copy = Path(shutil.copytree(directory, Path(temporary_directory, "programs")))
        for framework, program in iter_programs(copy, 3 if arguments.quick else 20):
            measure_program(program, counts[framework], arguments.verbose)
    counts["All"] = sum(counts.values(), Counter())
    columns = {
        "Files": "files",
        "All evaluations followed": "whole",
        "Some followed": "some",
        "Evaluations": "total",
        "Followed": "followed",
        "Leaks planted": "planted",
        "Found": "found",
        "Called passed": "passed",
    }
    rows = ([name, *(row[key] for key in columns.values())] for name, row in counts.items())
    print_table(["Framework", *columns], rows)


if __name__ == "__main__":
    main()
