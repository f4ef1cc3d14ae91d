"""The names by which directories, data sets and arrays say which split they belong to."""

import re

SPLIT_COLUMN = "split"
_PATTERNS = {
    "train": "train(ing)?",
    "validation": "val|valid|validation|dev|eval",
    "test": "test(ing)?|holdout",
}


def parse_split_name(name: str) -> tuple[str | None, str]:
    """Return "train", "validation", "test" or None, and the rest of a name such as "x_train"."""
    for split, pattern in _PATTERNS.items():
        if match := re.search(rf"(^|[\W_])({pattern})(set)?(?![a-z])", name, re.IGNORECASE):
            return split, (name[: match.start()] + name[match.end() :]).strip("_-. ")
    return None, name
