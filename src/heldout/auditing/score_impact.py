"""The score impact of the findings: an ablation on a sample of whole groups."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import narwhals as nw
import numpy as np

from heldout.auditing.content_features import load_content_features
from heldout.auditing.panel_history import load_panel_history
from heldout.checks.context import GROUP, CheckContext, CheckResult, Mitigation
from heldout.core.progress import report_progress
from heldout.core.report import Finding, OverlapCurve, Passed, Scores, Unchecked
from heldout.core.text import format_names
from heldout.keys.components import link_rows
from heldout.keys.coordinates import parse_buffer
from heldout.keys.factorize import MISSING, factorize_sorted
from heldout.keys.horizon import KNOWN_AT
from heldout.keys.partitions import KEY
from heldout.profiling.sample import Sample, hash_to_uniform, load_sample
from heldout.scoring.ablation import AblationStep, run_ablation
from heldout.scoring.overlap_curve import compute_overlap_curve
from heldout.scoring.spatial_keys import SpatialKeys
from heldout.tables.engines.base import Array, Frame
from heldout.tables.table import PART, ROW

_MIN_GROUPS = 200
_MIN_TEST_ROWS = 2_000


def measure_score_impact(
    context: CheckContext, results: Sequence[CheckResult], model: Any, metric: str | None
) -> tuple[Scores | None, OverlapCurve | None, list[str]]:
    """Return the ablation scores, the overlap curve, and the reasons for any missing score."""
    failed = [
        (r.entry, r.mitigation) for r in results if r.mitigation and isinstance(r.entry, Finding)
    ]
    keyed = [r.mitigation for r in results if r.mitigation and r.mitigation.key_name]
    sampling_groups = next((m.groups for m in (*keyed, *(m for _, m in failed)) if m.groups), None)
    report_progress("Sampling rows to score")
    sample, notes = _sample_whole_groups(context, sampling_groups)

    steps = [_build_step(context, sample, m, finding.severity != "leak") for finding, m in failed]
    respected = [
        _build_step(context, sample, result.mitigation)
        for result in results
        if result.mitigation and _is_respected(context, result.entry, result.mitigation)
    ]
    respected_groups = [step.groups for step in respected if step.groups is not None]
    merged_steps = _merge_drop_steps(steps)
    # A key is a feature only until the step that splits by it.
    keys = [name for step in merged_steps for name in step.drop if name not in context.features]
    features = {
        name: sample[name].values for name in context.columns if name in (*context.features, *keys)
    }
    components, content_notes, content_reasons = load_content_features(
        context, sample, model is None
    )
    features, notes = features | components, [*notes, *content_notes]
    if content_reasons and not features:
        return None, None, content_reasons
    target = sample[context.required_target].values
    sample_times = next((s.time for s in (*steps, *respected) if s.time is not None), None)
    scores, reasons = run_ablation(
        features,
        target,
        context.task,
        context.split.get_fold_indices(sample.parts) if context.split else None,
        merged_steps,
        groups=link_rows(*respected_groups) if respected_groups else None,
        time=next((step.time for step in respected if step.time is not None), None),
        known_at=next((step.known_at for step in respected if step.time is not None), None),
        spatial=next((step.spatial for step in respected if step.spatial), None),
        model=model,
        metric=metric,
        keys=keys,
        panel=load_panel_history(context, sample, results, sample_times),
    )
    curve, reasons = None, [*reasons, *content_reasons]
    for (_, mitigation), step in zip(failed, steps, strict=True):
        if mitigation.key_name and step.groups is not None:
            report_progress("Computing the overlap curve")
            excluded = {
                name for other in steps if _only_drops_columns(other) for name in other.drop
            }
            excluded.update(() if model is None else keys)
            features = {name: values for name, values in features.items() if name not in excluded}
            curve = compute_overlap_curve(
                features, target, context.task, step.groups, mitigation.key_name, model=model
            )
            break
    return scores and replace(scores, notes=(*notes, *scores.notes)), curve, reasons


def _is_respected(
    context: CheckContext, entry: Finding | Passed | Unchecked, mitigation: Mitigation
) -> bool:
    """Whether the given split applies `mitigation` to most rows, so that new folds must too."""
    if not isinstance(entry, Finding):
        return True
    return bool(
        context.split and mitigation.key_name and (entry.rows or 0) < context.test_row_count / 2
    )


def _sample_whole_groups(context: CheckContext, groups: Frame | None) -> tuple[Sample, list[str]]:
    table, fraction = context.table, context.sample.fraction
    if fraction == 1:
        return context.sample, []
    rows = table.frame.filter(~table.col(context.required_target).is_null()).select(ROW, PART)
    rows = (
        rows.join(groups, on=ROW, how="left")
        if groups
        else rows.with_columns(nw.col(ROW).alias(GROUP))
    )
    rows = table.engine.cache(rows.with_columns(nw.coalesce(GROUP, ROW).alias(GROUP)))
    group_count = context.row_count
    if groups:
        ((group_count,),) = table.engine.fetch_rows(rows.select(nw.col(GROUP).n_unique()))
    uniform = hash_to_uniform(nw.col(GROUP))
    is_drawn = uniform < max(fraction, _MIN_GROUPS / group_count)
    if context.split and context.test_row_count * fraction < _MIN_TEST_ROWS:
        is_test = nw.col(PART).is_in(context.split.test_parts.tolist())
        is_drawn |= is_test & (uniform < _MIN_TEST_ROWS / context.test_row_count)
    rows = rows.join(rows.filter(is_drawn).select(GROUP), on=GROUP, how="semi")
    method = ", as whole groups" if groups else ""
    # A few very large groups can cover most of the table, so their rows are subsampled.
    if (kept_share := 1.3 * len(context.sample) / max(context.count_rows(rows), 1)) < 1:
        rows = rows.filter(hash_to_uniform(nw.col(ROW) + 1) < kept_share)
        method = method and ", by group and then subsampled"
    sample = load_sample(table, table.frame.join(rows.select(ROW), on=ROW, how="semi"), fraction)
    return sample, [f"The scores are of {len(sample):,} of the {context.row_count:,} rows{method}."]


def _build_step(
    context: CheckContext, sample: Sample, mitigation: Mitigation, if_confirmed: bool = False
) -> AblationStep:
    groups = time = None
    if mitigation.groups:
        ids = _fetch_sample_values(context, sample, mitigation.groups, GROUP)
        ids = np.where(np.isnan(ids), sample.rows, ids)
        # Numbering by first occurrence in the sample makes the folds independent of file order.
        _, first_indices, codes = np.unique(ids, return_index=True, return_inverse=True)
        groups = factorize_sorted(first_indices[codes])
    if mitigation.times:
        time = _fetch_sample_values(context, sample, mitigation.times, KEY)
    step = AblationStep(mitigation.name, mitigation.dropped_columns, groups, time, if_confirmed)
    if mitigation.times and mitigation.has_horizon:
        known_at = _fetch_sample_values(context, sample, mitigation.times, KNOWN_AT)
        step = replace(step, known_at=known_at)
    if (key := mitigation.coordinates) and groups is not None:
        locations = _fetch_sample_values(context, sample, key.to_frame(context.table), KEY)
        blocks = factorize_sorted(np.ma.masked_where(locations == MISSING, groups))
        spatial = SpatialKeys(locations, blocks, blocks, parse_buffer(key.buffer))
        return replace(step, groups=None, spatial=spatial)
    return step


def _fetch_sample_values(context: CheckContext, sample: Sample, frame: Frame, field: str) -> Array:
    engine = context.table.engine
    rows = engine.from_numpy({ROW: sample.rows, "position": np.arange(len(sample))})
    values = frame.select(ROW, field).join(rows, on=ROW, how="semi")
    return engine.to_numpy(rows.join(values, on=ROW, how="left").sort("position"))[field]


def _only_drops_columns(step: AblationStep) -> bool:
    return step.groups is None and step.time is None and step.spatial is None


def _merge_drop_steps(steps: Sequence[AblationStep]) -> list[AblationStep]:
    """Order leaks before suspects, and merge consecutive steps that only drop columns."""
    merged: list[AblationStep] = []
    ordered = sorted(steps, key=lambda step: step.if_confirmed)
    for (if_confirmed, only_drops), run in groupby(
        ordered, lambda step: (step.if_confirmed, _only_drops_columns(step))
    ):
        if only_drops:
            columns = tuple(name for step in run for name in step.drop)
            name = f"without {format_names(columns, 3)}"
            merged.append(AblationStep(name, columns, if_confirmed=if_confirmed))
        else:
            merged += run
    return merged
