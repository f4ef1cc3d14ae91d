"""The library versions that a model was saved under, and which changes of them matter."""

import platform
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import metadata

from heldout.store.record import ModelRecord

_CORE_LIBRARIES = {
    "heldout": "heldout",
    "numpy": "numpy",
    "scikit-learn": "sklearn",
    "scipy": "scipy",
    "skops": "skops",
}
# These keep their results within a major version. Estimator libraries do not.
_STABLE_WITHIN_MAJOR_VERSION = {"numpy", "scipy", "pandas", "polars", "pyarrow"}
# These read whatever their earlier versions wrote.
_BACKWARD_COMPATIBLE = {"python", "heldout", "skops"}


@dataclass(frozen=True)
class VersionMismatch:
    library: str
    saved: str
    installed: str | None
    affects_predictions: bool

    def __str__(self) -> str:
        return f"{self.library} {self.saved} (now {self.installed or 'not installed'})"


def find_distributions(modules: Iterable[str]) -> list[str]:
    """Return the installed distributions that provide `modules`. User code has none."""
    packages = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names
    names = {name for name, module in _CORE_LIBRARIES.items() if module in packages}
    names |= packages & _STABLE_WITHIN_MAJOR_VERSION
    if others := packages - {*_CORE_LIBRARIES.values(), *_STABLE_WITHIN_MAJOR_VERSION, "__main__"}:
        providers = metadata.packages_distributions()
        names.update(name for package in others for name in providers.get(package, ()))
    return sorted(names)


def get_installed_versions(libraries: Iterable[str]) -> dict[str, str]:
    names = ["python", *sorted({*_CORE_LIBRARIES, *libraries})]
    return {name: version for name in names if (version := _get_installed_version(name))}


def find_version_mismatches(record: ModelRecord) -> list[VersionMismatch]:
    return [
        VersionMismatch(name, saved, current, _affects_predictions(name, saved, current, record))
        for name, saved in record.versions.items()
        if (current := _get_installed_version(name)) != saved
    ]


def format_install_advice(mismatches: Iterable[VersionMismatch]) -> str:
    pins = " ".join(f"{item.library}=={item.saved}" for item in mismatches)
    return f"Install the saved versions with `pip install {pins}`, or fit and save the model again."


def _affects_predictions(name: str, saved: str, installed: str | None, record: ModelRecord) -> bool:
    if installed is None:
        return name in record.built_with
    if name in _STABLE_WITHIN_MAJOR_VERSION:
        return saved.partition(".")[0] != installed.partition(".")[0]
    return name not in _BACKWARD_COMPATIBLE


def _get_installed_version(name: str) -> str | None:
    """Import nothing, since `name` may come from a file. A loaded module takes precedence."""
    if name == "python":
        return platform.python_version()
    if name in _CORE_LIBRARIES and (module := sys.modules.get(_CORE_LIBRARIES[name])):
        return module.__version__
    try:
        return metadata.version(name)
    except (metadata.PackageNotFoundError, ValueError):
        return None
