"""The data set roles that an identifier or a caption names."""

import re
from functools import lru_cache

from heldout.code.graph import DataRole

_WORD_PATTERN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SUFFIX_PATTERN = re.compile(r"(data)?(set|loader|iter|gen)s?$")
_WORDS_BY_ROLE: dict[DataRole, str] = {
    "train": "train training tr trn",
    "validation": "val vali valid validate validation dev eval",
    "test": "test testing holdout",
}
_ROLES_BY_WORD = {word: role for role, words in _WORDS_BY_ROLE.items() for word in words.split()}


@lru_cache(maxsize=4096)
def parse_roles(text: str) -> frozenset[DataRole]:
    """Return the roles that the words of an identifier or a caption name."""
    words = (_SUFFIX_PATTERN.sub("", word.lower()) for word in _WORD_PATTERN.findall(text))
    return frozenset(_ROLES_BY_WORD[word] for word in words if word in _ROLES_BY_WORD)
