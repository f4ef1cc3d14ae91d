"""`heldout.load`: the saved estimator, rebuilt without pickle."""

import os
import warnings
from collections.abc import Iterable
from typing import Any

import skops.io
from sklearn.exceptions import InconsistentVersionWarning
from skops.io.exceptions import UntrustedTypesFoundException

from heldout.core.errors import HeldoutError
from heldout.store.allowlist import are_trees_valid, get_trusted_types, get_type_name
from heldout.store.archive import ModelArchive, build_corruption_error, read_archive
from heldout.store.boosters import BOOSTER_TYPES, has_only_booster_instances, names_io_method
from heldout.store.serialization import walk_objects
from heldout.store.versions import find_version_mismatches, format_install_advice


def load(
    path: str | os.PathLike[str],
    *,
    trusted: Iterable[Any] | str | type = (),
    allow_version_mismatch: bool = False,
) -> Any:
    """Load a model that `heldout.save` wrote. The fingerprint file is not needed.

    Parameters
    ----------
    path : path
        The model file.
    trusted : list of classes, functions or their full names
        Types that the file may hold besides those of scikit-learn and heldout, and the
        estimators of XGBoost and LightGBM.
    allow_version_mismatch : bool, default=False
        Load even if the installed library versions may change the predictions.

    Returns
    -------
    estimator
        The fitted model.

    Examples
    --------
    >>> import heldout
    >>> from sklearn.dummy import DummyRegressor
    >>> heldout.save(DummyRegressor().fit([[0], [1]], [3, 5]), "model.heldout")
    >>> heldout.load("model.heldout").predict([[2]]).tolist()
    [4.0]
    """
    if isinstance(trusted, bool):
        raise HeldoutError("trusted= takes a list: name each type that you have reviewed.")
    items: Any = [trusted] if isinstance(trusted, str) or callable(trusted) else trusted or ()
    user_trusted, archive = set(map(get_type_name, items)), read_archive(path)
    mismatches = [m for m in find_version_mismatches(archive.record) if m.library != "python"]
    breaking = [mismatch for mismatch in mismatches if mismatch.affects_predictions]
    advice = format_install_advice(breaking) if breaking else "Install or define it first."
    if breaking and not allow_version_mismatch:
        raise HeldoutError(
            f"{archive.path} was saved under {', '.join(map(str, breaking))}, and may now predict "
            f"differently. {advice} To load it anyway, pass allow_version_mismatch=True."
        )
    try:
        return _deserialize_model(archive, user_trusted)
    except HeldoutError:
        raise
    except (ImportError, AttributeError) as error:
        raise HeldoutError(f"{path} needs code that is missing ({error}). {advice}") from error
    except Exception as error:  # skops propagates whatever an object's own methods raise.
        if not mismatches:
            raise build_corruption_error(archive.path, error) from error
        advice = format_install_advice(mismatches)
        raise HeldoutError(f"{path} cannot be loaded ({error}). {advice}") from error


def _deserialize_model(archive: ModelArchive, user_trusted: set[str]) -> Any:
    allowed = get_trusted_types() | user_trusted
    if has_only_booster_instances(archive.content):
        allowed |= BOOSTER_TYPES
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", InconsistentVersionWarning)
            model = skops.io.loads(archive.content, trusted=sorted(allowed))
    except UntrustedTypesFoundException:
        untrusted = sorted({*skops.io.get_untrusted_types(data=archive.content)} - allowed)
        raise HeldoutError(
            f"{archive.path} holds types that heldout does not know, and loading would run their "
            f"code. If you trust them and the file's source, pass trusted={untrusted}."
        ) from None
    if not are_trees_valid(model, user_trusted):
        raise build_corruption_error(archive.path, "a tree has an index out of bounds")
    type_names = {get_type_name(type(item)) for item, _ in walk_objects(model)}
    if (boosters := type_names & BOOSTER_TYPES - user_trusted) and names_io_method(model):
        raise HeldoutError(
            f"{archive.path} names a booster's file or network method, which predicting could "
            f"call. If you trust the file's source, pass trusted={sorted(boosters | user_trusted)}."
        )
    return model
