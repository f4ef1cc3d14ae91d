"""The JSON record of a saved model. Field names are the stored keys: never rename one."""

from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

FORMAT = 2

T = TypeVar("T")


@dataclass(frozen=True)
class SavedFeature:
    """`kind` is integer, float, boolean, text or time; None where no table was given."""

    name: str
    kind: str | None


@dataclass(frozen=True)
class ModelSummary:
    """`identifiers` says of each id among the inputs whether it reaches the model, if known.

    `unused` lists the inputs that the audit reported and that the pipeline drops.
    """

    estimator: str
    preparation: list[str]
    features: list[SavedFeature]
    named: bool
    identifiers: dict[str, bool | None]
    unused: list[str]


@dataclass(frozen=True)
class TrainingSummary:
    """`period` is two ISO times in UTC, or two numbers. Row fingerprints cover `compared`.

    A key may be several columns joined by "+": `time_weights` weights the parts of such a time.
    `cuts` holds the strip patterns of each group whose id is embedded in a text.
    `twin_share` is the share of training rows that have a duplicate in training.
    `gap` and `label_end` are the label horizon; `last_label_end` has the type of `period`'s items,
    and is None if a row lacks its `label_end`.
    """

    rows: int
    target: str | None
    groups: list[str]
    time: str | None
    period: list[Any] | None
    scaled: list[str]
    compared: list[SavedFeature]
    twin_share: float
    cuts: dict[str, list[str]] = field(default_factory=dict)
    time_weights: list[float] = field(default_factory=list)
    gap: str | float | None = None
    label_end: str | None = None
    last_label_end: Any = None
    salt: str = ""  # Format 1 only. Later formats keep it in the fingerprint file.

    @property
    def formatted_period(self) -> list[str]:
        return [str(end).removesuffix(" 00:00:00") for end in self.period or ()]


@dataclass(frozen=True)
class SavedScore:
    """The last four fields are what its folds respected; `group` is None if unknown."""

    value: float | None
    metric: str = "score"
    low: float | None = None
    high: float | None = None
    baseline: float | None = None
    higher_is_better: bool = True
    group: list[str] | None = None
    time: str | None = None
    gap: Any = None
    label_end: str | None = None


@dataclass(frozen=True)
class SavedFinding:
    rule: str
    severity: str
    columns: list[str]
    rows: int | None


@dataclass(frozen=True)
class SavedAudit:
    """Rules, columns and counts. Messages and examples quote the data, so they are left out."""

    findings: list[SavedFinding]
    passed: list[str]
    unchecked: list[str]


@dataclass(frozen=True)
class ModelRecord:
    """`versions` is by distribution; the model is made of classes from those in `built_with`."""

    saved: str
    versions: dict[str, str]
    built_with: list[str]
    model: ModelSummary
    training: TrainingSummary | None
    score: SavedScore | None
    audit: SavedAudit | None
    fingerprint_digest: str | None = None
    format: int = FORMAT


def parse_record(stored: dict[str, Any]) -> ModelRecord:
    def parse_section(key: str, cls: type[T], list_key: str, item_cls: type) -> T | None:
        if not (section := stored[key]):
            return None
        items: list[Any] = [build_dataclass(item_cls, item) for item in section[list_key]]
        return build_dataclass(cls, section, **{list_key: items})

    if not (model := parse_section("model", ModelSummary, "features", SavedFeature)):
        raise ValueError("the record has no model")
    return build_dataclass(
        ModelRecord,
        stored,
        model=model,
        training=parse_section("training", TrainingSummary, "compared", SavedFeature),
        score=stored["score"] and build_dataclass(SavedScore, stored["score"]),
        audit=parse_section("audit", SavedAudit, "findings", SavedFinding),
    )


def build_dataclass(cls: type[T], stored: dict[str, Any], **overrides: Any) -> T:
    """Keys of `stored` that are no fields of `cls` are ignored."""
    names = {item.name for item in fields(cls)}  # type: ignore[arg-type]
    return cls(**{name: stored[name] for name in names & stored.keys()} | overrides)
