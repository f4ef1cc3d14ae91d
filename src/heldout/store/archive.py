"""The model file, a skops archive with a JSON record, and the fingerprint file beside it."""

import io
import json
import os
import zlib
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from hashlib import sha256
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np
from numpy.typing import NDArray

from heldout.core.atomic import StrPath, write_atomically
from heldout.core.errors import HeldoutError
from heldout.store.record import FORMAT, ModelRecord, parse_record

# "salt", "rows", "rarity", and "group0", "group1", ... as docs/saved-models.md describes them.
Fingerprints = dict[str, NDArray[np.unsignedinteger]]

_RECORD_MEMBER = "heldout/record.json"
_OWNER_ONLY = 0o600
# What zipfile, json and the record's dataclasses raise on corrupt bytes.
_CORRUPTION_ERRORS = (
    BadZipFile, zlib.error, EOFError, OSError, RuntimeError,
    AttributeError, LookupError, TypeError, ValueError,
)  # fmt: skip


@dataclass(frozen=True)
class ModelArchive:
    """Only format 1 has `embedded_fingerprints`."""

    path: str
    content: bytes
    record: ModelRecord
    embedded_fingerprints: Fingerprints


def get_fingerprint_path(model_path: StrPath, fingerprint_path: StrPath | None = None) -> str:
    return os.fspath(fingerprint_path or f"{os.fspath(model_path)}.fingerprints")


def write_archive(
    path: StrPath,
    serialized_model: bytes,
    record: ModelRecord,
    fingerprints: Fingerprints | None,
    fingerprint_path: str,
) -> None:
    """Write both files completely before either replaces an existing one."""
    with ExitStack() as stack:
        model_path = stack.enter_context(write_atomically(path))
        if fingerprints:
            np.savez(buffer := io.BytesIO(), allow_pickle=False, **fingerprints)
            record = replace(record, fingerprint_digest=sha256(buffer.getbuffer()).hexdigest())
            if os.path.isfile(fingerprint_path):
                # The replacement inherits this mode.
                os.chmod(fingerprint_path, _OWNER_ONLY)
            temporary_path = stack.enter_context(write_atomically(fingerprint_path))
            _write_buffer(temporary_path, buffer, _OWNER_ONLY)
        with ZipFile(buffer := io.BytesIO(serialized_model), "a") as archive:
            text = json.dumps(asdict(record), indent=2, allow_nan=False)
            archive.writestr(_RECORD_MEMBER, text, ZIP_DEFLATED)
        _write_buffer(model_path, buffer, 0o666)


def _write_buffer(path: Path, buffer: io.BytesIO, mode: int) -> None:
    path.touch(mode, exist_ok=False)
    with path.open("wb") as file:
        file.write(buffer.getbuffer())
        file.flush()
        os.fsync(file.fileno())


def read_archive(path: StrPath) -> ModelArchive:
    """Verify every member's checksum and parse the record. No object of the model is built."""
    path = os.fspath(path)
    if not Path(path).is_file():
        raise HeldoutError(f"There is no file {path}.")
    content = Path(path).read_bytes()
    if content.startswith(b"\x80"):
        raise HeldoutError(
            f"{path} is a pickle, which can run any code, so heldout does not open it. If you "
            "trust it, load it yourself and pass the model to `heldout.save`."
        )
    try:
        archive = ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
        if archive and archive.testzip():
            raise BadZipFile("a checksum does not match")
        if not archive or _RECORD_MEMBER not in archive.namelist():
            raise HeldoutError(f"{path} was not written by `heldout.save`, or it is damaged.")
        record = _read_record(archive, path)
        return ModelArchive(path, content, record, _read_embedded_fingerprints(archive, record))
    except HeldoutError:
        raise
    except _CORRUPTION_ERRORS as error:
        raise build_corruption_error(path, error) from error


def read_fingerprints(archive: ModelArchive, path: StrPath | None) -> Fingerprints:
    """Read the fingerprints from `path`, by default beside the model, or raise `HeldoutError`."""
    if archive.embedded_fingerprints:
        return archive.embedded_fingerprints
    path = get_fingerprint_path(archive.path, path)
    advice = "Give the file saved with the model: `--fingerprints FILE` or `fingerprints=`."
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise HeldoutError(
            f"The fingerprint file {path} cannot be read ({error.strerror}). {advice}"
        ) from error
    if sha256(content).hexdigest() != archive.record.fingerprint_digest:
        raise HeldoutError(f"{path} is damaged, or is another model's fingerprint file. {advice}")
    try:
        return dict(np.load(io.BytesIO(content), allow_pickle=False))
    except _CORRUPTION_ERRORS as error:
        raise build_corruption_error(path, error) from error


def build_corruption_error(path: str, cause: object) -> HeldoutError:
    return HeldoutError(
        f"{path} is damaged or incomplete ({cause}). Copy it again, or save the model again."
    )


def _read_record(archive: ZipFile, path: str) -> ModelRecord:
    stored = json.loads(archive.read(_RECORD_MEMBER))
    if stored["format"] > FORMAT:
        raise HeldoutError(
            f"{path} has format {stored['format']}, from a newer heldout; this one reads up to "
            f"format {FORMAT}. Upgrade heldout."
        )
    archive.getinfo("schema.json")
    return parse_record(stored)


def _read_embedded_fingerprints(archive: ZipFile, record: ModelRecord) -> Fingerprints:
    if record.format > 1 or not record.training:
        return {}
    names = ["rows", "rarity", *(f"group{index}" for index in range(len(record.training.groups)))]
    members = {name: archive.read(f"heldout/fingerprints/{name}.npy") for name in names}
    arrays = {name: np.load(io.BytesIO(data), allow_pickle=False) for name, data in members.items()}
    return arrays | {"salt": np.frombuffer(bytes.fromhex(record.training.salt), np.uint8)}
