"""Recall, false positives and CPU time on planted image copies, beside cleanvision.

HELDOUT_PHOTOS names a directory of distinct JPEG photos. Every third one, in path order, was used
to tune the matcher and is left out. HELDOUT_PEERS names a Python that has cleanvision.
"""

import argparse
import csv
import json
import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

from benchmarks.image_edits import EDITS, save_edited_copy
from benchmarks.timing import HELDOUT, print_table, time_command

CLEANVISION = """
import json, sys
from cleanvision import Imagelab
kinds = ["exact_duplicates", "near_duplicates"]
lab = Imagelab(data_path=sys.argv[1], verbose=False)
lab.find_issues({kind: {} for kind in kinds}, verbose=False)
json.dump([paths for kind in kinds for paths in lab.info[kind]["sets"]], open(sys.argv[2], "w"))
"""


def write_photos(root, photos, copies_per_kind):
    """Write 70% of `photos` as training images, and the rest and the copies as test images."""
    rng = np.random.default_rng(1)
    photos = [photos[index] for index in rng.permutation(len(photos))]
    train_count = int(0.7 * len(photos))
    for index, path in enumerate(photos):
        shutil.copy(
            path, root / ("train" if index < train_count else "test") / f"clean_{index}.jpg"
        )
    for index, kind in enumerate(list(EDITS) * copies_per_kind):
        destination = root / "test" / f"{kind}_{index}.jpg"
        save_edited_copy(photos[index % train_count], destination, kind, rng)


def write_digits(root, count):
    """Write scikit-learn's handwritten digits, last first, with nothing planted."""
    for index, pixels in enumerate(load_digits().images[::-1][:count]):
        side = "train" if index < 0.6 * count else "test"
        Image.fromarray((pixels * 15.9).astype(np.uint8)).save(root / side / f"clean_{index}.png")


def run_heldout(root):
    output = root.parent / "rows.csv"
    arguments = root / "train", "--test", root / "test", "--no-score", "--rows-out", output
    timing = time_command(HELDOUT, "audit", *arguments)()
    with output.open() as file:
        paths = [row["path"] for row in csv.DictReader(file) if row["part"] == "test"]
    return {Path(path).name for path in paths}, timing


def run_cleanvision(root):
    output = root.parent / "sets.json"
    timing = time_command(os.environ["HELDOUT_PEERS"], "-c", CLEANVISION, root, output)()
    sets = [[Path(path) for path in paths] for paths in json.loads(output.read_text())]
    leaking = (paths for paths in sets if any(path.parent.name == "train" for path in paths))
    return {path.name for paths in leaking for path in paths if path.parent.name == "test"}, timing


def compare_tools(write_images, *arguments):
    tools = {"heldout": run_heldout}
    if "HELDOUT_PEERS" in os.environ:
        tools["cleanvision"] = run_cleanvision
    with TemporaryDirectory() as directory:
        root = Path(directory, "images")
        for side in ("train", "test"):
            (root / side).mkdir(parents=True)
        write_images(root, *arguments)
        names = {}
        for path in sorted((root / "test").iterdir()):
            names.setdefault(path.name.split("_")[0], set()).add(path.name)
        clean = names.pop("clean")
        if names:
            names["all kinds"] = set().union(*names.values())
        rows = []
        for tool, run in tools.items():
            flagged, timing = run(root)
            recalls = (f"{len(flagged & copies) / len(copies):.1%}" for copies in names.values())
            false_positives = f"{len(flagged & clean)} of {len(clean)}"
            rows.append([tool, *recalls, false_positives, timing.cpu_seconds])
    print_table(["Tool", *names, "Clean flagged", "CPU s"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    is_quick = parser.parse_args().quick
    compare_tools(write_digits, 200 if is_quick else 1250)
    if "HELDOUT_PHOTOS" not in os.environ:
        print("Set HELDOUT_PHOTOS to measure recall on photos.")
        sys.exit()
    paths = sorted(Path(os.environ["HELDOUT_PHOTOS"]).rglob("*"))
    photos = [path for path in paths if path.suffix.lower() in (".jpg", ".jpeg")]
    del photos[::3]
    compare_tools(write_photos, photos[:150] if is_quick else photos, 5 if is_quick else 50)
