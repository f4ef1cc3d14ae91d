"""Recognition of a column's modality from a sample of its stored values."""

import os
import re
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from heldout.tables.content.column import Modality
from heldout.tables.content.values import decode_source, flatten_text, is_message, parse_nested

IMAGE_SUFFIXES = frozenset(
    ".jpg .jpeg .jfif .png .bmp .gif .tif .tiff .webp .ppm .pgm .pbm .avif .jp2".split()  # noqa: SIM905
)
_FILE_NAME = re.compile(
    r"[^\n]{1,1000}\.(wav|mp3|flac|ogg|opus|m4a|aac|sph|mp4|avi|mov|mkv|webm|dcm|nii|gz|mha|nrrd"
    r"|svs|heic|svg|pdf|docx?|txt|xml|jsonl?|csv|parquet|np[yz]|pt|pkl|h5|hdf5|mat|edf|nc|bin|"
    + "|".join(sorted(suffix[1:] for suffix in IMAGE_SUFFIXES))
    + ")",
    re.IGNORECASE,
)
_IMAGE_SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8|BM....\0\0|II\*\0|MM\0\*|RIFF....WEBP|P[1-6]\s|....ftypavi[fs]"
    rb"|\0\0\0\x0cjP",
    re.DOTALL,
)
# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han, in which about two characters are a word.
_UNSPACED_CHARACTER = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_MIN_WORDS = 6
MIN_DIMENSION = 8
# Shorter bytes are ids, such as UUIDs and hashes.
MAX_ID_BYTES = 64


def detect_modality(values: Sequence[Any], directory: Path) -> tuple[Modality | None, str | None]:
    """Given non-null `values`, return the modality, and what the column holds if it is not read."""
    parsed = [value for value in map(parse_nested, values) if value not in ([], "")]
    if not parsed:
        return None, None
    if _holds_for_most(parsed, lambda value: isinstance(value, list)):
        return _detect_list_modality([value for value in parsed if isinstance(value, list)])
    if _holds_for_most(parsed, lambda value: isinstance(value, dict) and not decode_source(value)):
        is_chat = _holds_for_most(parsed, lambda value: is_message(value) or _has_messages(value))
        return ("text", None) if is_chat else (None, "nested values")
    sources = [source for source in map(decode_source, parsed) if source]
    if blobs := [source for source in sources if isinstance(source, bytes)]:
        if any(_IMAGE_SIGNATURE.match(blob) and not _is_utf8(blob) for blob in blobs):
            return "image", None
        if not all(map(_is_utf8, blobs)):
            is_id = max(map(len, blobs)) <= MAX_ID_BYTES
            return (None, None) if is_id else ("binary", "bytes that are not images")
    texts = [text for text in map(flatten_text, sources) if text]
    if _holds_for_most(texts, _is_file_name):
        return _detect_path_modality(texts, directory)
    if _holds_for_most(texts, re.compile(r"<[\w.]+ .*at 0x\w+>").fullmatch):
        return None, "Python objects"
    return ("text" if is_free_text(texts) else None), None


def is_free_text(texts: Sequence[str]) -> bool:
    """Return whether `texts` are varied sentences, and not names or a few categories."""
    distinct = set(texts)
    if len(distinct) <= min(0.2 * len(texts), 20):
        return False
    word_counts = sorted(
        len(text[:400].split()) + len(_UNSPACED_CHARACTER.findall(text[:400])) / 2
        for text in distinct
    )
    return statistics.median(word_counts) >= _MIN_WORDS


def needs_flattening(values: Sequence[Any]) -> bool:
    """Return whether the texts are messages or lists, and not just a few JSON documents."""
    parsed = list(map(parse_nested, values))
    has_chat = any(isinstance(value, list) and any(map(is_message, value)) for value in parsed)
    return has_chat or _holds_for_most(parsed, lambda value: not isinstance(value, str))


def find_base_directory(values: Sequence[Any], directory: Path) -> Path:
    """Return the manifest's `directory`, unless the paths exist only in the working directory."""
    paths = [source for source in map(decode_source, values) if isinstance(source, str)]
    return max(
        (directory, Path.cwd()), key=lambda base: sum(os.path.isfile(base / p) for p in paths)
    )


def _detect_list_modality(lists: Sequence[list[Any]]) -> tuple[Modality | None, str | None]:
    items = [item for value in lists for item in value[:50] if item is not None]
    if _holds_for_most(items, is_message):
        return "text", None
    if all(isinstance(item, str) for item in items):
        if _holds_for_most(items, _is_file_name):
            return None, "lists of file paths"
        texts = [text for text in map(flatten_text, lists) if text]
        return ("text" if is_free_text(texts) else None), None
    if not all(isinstance(item, int | float) for item in items):
        return None, "nested values"
    lengths = {len(value) for value in lists}
    if max(lengths) < MIN_DIMENSION:
        return None, None
    # Other integers are token or item ids, whose cosine has no meaning.
    is_quantised = all(-128 <= item < 256 for item in items) and len(set(items)) > 2
    if len(lengths) == 1 and (is_quantised or any(isinstance(item, float) for item in items)):
        return "embedding", None
    return None, "lists of numbers that do not look like embeddings"


def _detect_path_modality(
    paths: Sequence[str], directory: Path
) -> tuple[Modality | None, str | None]:
    if any("://" in path for path in paths):
        return None, "URLs of files"
    if not _holds_for_most(paths, lambda path: Path(path).suffix.lower() in IMAGE_SUFFIXES):
        return None, "paths to files that are not images"
    base = find_base_directory(paths, directory)
    if any(os.path.isfile(base / path) for path in paths):
        return "image", None
    return None, "paths to images that were not found"


def _has_messages(value: Any) -> bool:
    members = value.values() if isinstance(value, dict) else ()
    return any(isinstance(member, list) and any(map(is_message, member)) for member in members)


def _is_file_name(text: str) -> bool:
    return text.count(" ") < _MIN_WORDS and bool(_FILE_NAME.fullmatch(text))


def _is_utf8(blob: bytes) -> bool:
    try:
        return "\0" not in blob.decode()
    except UnicodeDecodeError:
        return False


def _holds_for_most(values: Sequence[Any], predicate: Callable[[Any], Any]) -> bool:
    return sum(bool(predicate(value)) for value in values) > len(values) / 2
