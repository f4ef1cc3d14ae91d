"""The format of the catalogue: what one function, class or method of a library does to rows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

Effect = Literal[
    "source",  # produces rows
    "select",  # returns some of its input rows, or combines the rows of several inputs
    "split",  # partitions rows
    "shift",  # moves values to other rows
    "window",  # combines each row with its neighbours
    "aggregate",  # reduces rows to a statistic
    "fit",  # learns a preprocessing step
    "train",  # learns a model
    "evaluate",  # predicts or scores
    "choose",  # selects among models by their scores
    "map",  # converts each row on its own, or does not touch rows
]

# Each role refines one effect. The commands dispatch on roles.
ROLES_BY_EFFECT: dict[Effect, str] = {
    "source": """source directory-source row-source model-loader hub-source noise predefined-splits
        random-generator array-file""",
    "select": """dataset stack column-stack resample oversampler undersampler augmenter
        resample-method loader subset sampler permutation dataset-stack dataset-class dataset-dict
        filter-method subset-method range-method shuffle-method difference shuffle""",
    "split": """split weighted-split folds shuffled-folds group-folds time-folds split-method
        dataset-split""",
    "shift": "shift backward-fill shift-expression",
    "window": "window window-statistic centred-filter window-frame",
    "aggregate": "statistic statistic-expression correlation label-statistic",
    "fit": """unsupervised categories labels clusterer pipeline fit-transform fit-method
        fit-transform-method""",
    "train": "model bound-model formula-model network train trainer trainer-cli backward-method",
    "evaluate": """cross-validate cross-predict train-folds metric model-metric evaluator
        predict-method score-method forecast-method fitted-values backtest
        forward-method""",
    "choose": """search early-stopping optimizer study search-method optimize-method
        best-models-method best-settings-method""",
    "map": """stateless transform-method conversion elementwise
        display model-display model-saver no-gradient
        image-generator
        wrapper accelerator row-function seed trainer-options map-method mode-method
        identity-method parameter-method add-layer-method save-method weight-load-method
        weight-reset-method future-rows-method partial column-expression column-assignment
        date""",
}
EFFECTS_BY_ROLE: dict[str, Effect] = {
    role: effect for effect, roles in ROLES_BY_EFFECT.items() for role in roles.split()
}
Role = str


def parse_names(text: str) -> frozenset[str]:
    """Split a whitespace-separated list of names."""
    return frozenset(text.split())


class When(NamedTuple):
    """Argument values that change the effect of a call.

    The condition holds if one of `parameters` equals one of `values` or has one as its type.
    Without `values`, it holds unless the argument is absent or a false constant. The call then
    takes `role` and gains `traits`; a trait with a leading `-` is removed.
    With `requires`, the call must already have that trait, so that two conditions can combine.
    """

    parameters: str
    values: tuple[object, ...] = ()
    role: Role | None = None
    traits: str = ""
    requires: str = ""


@dataclass(frozen=True, slots=True)
class CatalogueEntry:
    """One function, class or method. Entries compare by `name` and `role`.

    `signature` is Python source. It lists the positional parameters up to the last one that the
    entry uses, without `self`, and the defaults that matter. `data` maps each slot, such as
    "features", to the parameters that can carry it. `traits` are flags that refine `role`.
    `methods` belong to the instances of a class, or to the result of a function. `legacy` lists
    parameters that only other releases of the library have.
    """

    name: str
    role: Role
    signature: str = field(default="", compare=False, repr=False)
    data: Mapping[str, tuple[str, ...]] = field(default_factory=dict, compare=False, repr=False)
    traits: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    conditions: tuple[When, ...] = field(default=(), compare=False, repr=False)
    methods: Mapping[str, CatalogueEntry] = field(default_factory=dict, compare=False, repr=False)
    legacy: frozenset[str] = field(default=frozenset(), compare=False, repr=False)

    @property
    def effect(self) -> Effect:
        return EFFECTS_BY_ROLE[self.role]

    def with_role(self, role: Role) -> CatalogueEntry:
        return replace(self, role=role)

    def with_name(self, name: str) -> CatalogueEntry:
        return replace(self, name=name)


Entries = tuple[CatalogueEntry, ...]


def declare(
    names: str,
    role: Role,
    signature: str = "",
    *,
    traits: str = "",
    when: Iterable[When] = (),
    methods: Iterable[Entries] = (),
    legacy: str = "",
    **data: str,
) -> Entries:
    """Return one entry for each of the whitespace-separated `names`.

    A name is bare (`train`), has its parent (`RocCurveDisplay.from_estimator`), or is a pattern
    for the qualified name (`*Classifier`, `torchvision.models.*`). Each keyword in `data` maps a
    slot to whitespace-separated parameter names, as in `eval_set="eval_set X_val"`.
    """
    shared = (
        signature,
        {slot: tuple(parameters.split()) for slot, parameters in data.items()},
        parse_names(traits),
        tuple(when),
        {method.name: method for group in methods for method in group},
        parse_names(legacy),
    )
    return tuple(CatalogueEntry(name, role, *shared) for name in names.split())


class Library(NamedTuple):
    """The entries of one library; each module of `catalogue.libraries` defines one as `LIBRARY`.

    `packages` are its top-level import names. `modules` are where the signature test searches for
    its names, and `removed` lists names that the installed release lacks. `aliases` are the
    conventional import aliases. `table_methods` belong to its tables and arrays. `traits` describe
    the functions that have no entry: "elementwise" ones keep their input's rows, and "display" ones
    return no data.
    """

    packages: tuple[str, ...]
    entries: Iterable[Entries] = ()
    modules: str = ""
    removed: str = ""
    aliases: Mapping[str, str] = {}
    table_methods: Iterable[Entries] = ()
    traits: str = ""
