import os
import sys

# `python -m` puts the working directory first, where a `click.py` would shadow our dependency.
if not sys.flags.safe_path:
    sys.path[0] = os.path.dirname(sys.executable)

from heldout.cli import main

main(prog_name="heldout")
