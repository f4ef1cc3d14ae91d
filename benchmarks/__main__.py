"""Run the benchmarks: python -m benchmarks [--quick] [NAME]..."""

import argparse
import subprocess
import sys

NAMES = (
    "audit",
    "tables",
    "splitting",
    "features",
    "lint",
    "mutation",
    "run",
    "report",
    "detection",
    "intervals",
    "text",
    "images",
    "embeddings",
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
parser.add_argument("--quick", action="store_true", help="smaller inputs and fewer runs")
options = parser.parse_args()
exit_codes = []
for name in options.names or NAMES:
    print(f"## {name}\n", flush=True)
    arguments = [sys.executable, "-m", f"benchmarks.{name}", *["--quick"] * options.quick]
    exit_codes.append(subprocess.run(arguments).returncode)
sys.exit(any(exit_codes))
