"""Spatial leakage: test rows lie next to training rows, and neighbours are alike."""

from dataclasses import replace

from heldout.checks.context import PROVIDE_SPLIT_ANSWER, CheckContext, CheckResult, build_answer
from heldout.checks.discovery import Discovery
from heldout.checks.group_discovery import link_groupings
from heldout.checks.located_rows import LocatedRows, build_split_map
from heldout.checks.spatial_dependence import SpatialDependence, measure_spatial_dependence
from heldout.core.progress import report_progress
from heldout.core.report import Finding, Passed, Unchecked
from heldout.core.text import format_names
from heldout.keys.factorize import MISSING
from heldout.rules.spatial_overlap import SPATIAL_OVERLAP

_RULE_ID = SPATIAL_OVERLAP.id


def check_spatial_overlap(context: CheckContext, discovery: Discovery) -> list[CheckResult]:
    keys, unsupported = discovery.coordinate_candidates
    if not keys:
        reason = "No coordinates were given or found."
        if unsupported:
            reason = (
                f"{format_names(unsupported[0].columns)} may be coordinates, but not in degrees. "
                "Convert them to latitude and longitude, and give those with `--coordinates`."
            )
        return [CheckResult(Unchecked(_RULE_ID, reason))]
    if not (checked := [key for key in keys if context.allowed.isdisjoint(key.columns)]):
        detail = f"You allowed neighbours in {format_names(keys[0].columns)} on both sides."
        return [CheckResult(Passed(_RULE_ID, detail))]
    report_progress("Comparing neighbours")
    context = discovery.clean_context
    groups = link_groupings(context, discovery.structure.groupings)
    dependences = (measure_spatial_dependence(context, key, groups, len(keys)) for key in checked)
    # One split can respect only one pair of coordinates.
    dependence = max(
        dependences, key=lambda d: (d.is_significant, d.effect.correlation if d.effect else -1)
    )
    has_buffer = context.split and dependence.key.buffer is not None
    if not (dependence.is_significant or (has_buffer and dependence.locations.max() != MISSING)):
        if context.target is None:
            reason = "Without `--target`, only a distance given with `--buffer` is checked."
            return [CheckResult(Unchecked(_RULE_ID, reason))]
        return [CheckResult(_describe_independence(dependence))]
    result = _check_split(context, dependence)
    if isinstance(result.entry, Finding) and not context.coordinates and _is_forward(discovery):
        message = f"{result.entry.message} The split tests later times, so its score holds for "
        message += "forecasts at these locations, and not for new areas."
        note = replace(result.entry, severity="note", message=message, question=None, answers=())
        return [CheckResult(note)]
    return [result]


def _describe_independence(dependence: SpatialDependence) -> Passed | Unchecked:
    name = format_names(dependence.key.columns)
    if dependence.effect is None:
        return Unchecked(_RULE_ID, f"{name} hold too few locations to compare neighbours.")
    detail = (
        f"By {name}, the errors of neighbouring rows are at most weakly alike "
        f"(correlation {dependence.effect.correlation:.2f}), or not beyond chance."
    )
    return Passed(_RULE_ID, detail)


def _is_forward(discovery: Discovery) -> bool:
    context, time_key = discovery.clean_context, discovery.structure.time_key
    if not (context.split and time_key):
        return False
    return not context.count_rows(context.split.find_time_overlap(time_key.to_frame(context.table)))


def _check_split(context: CheckContext, dependence: SpatialDependence) -> CheckResult:
    key, name = dependence.key, format_names(dependence.key.columns)
    rows = LocatedRows(context, key)
    if context.split and (side := context.find_empty_side(rows.select_rows(rows.is_located))):
        return CheckResult(Unchecked(_RULE_ID, f"{name} are missing in every {side} row."))
    blocks = rows.assign_blocks(dependence.estimate_range(context))
    mitigation = rows.build_mitigation(blocks) if dependence.is_significant else None
    if not context.split:
        is_offending = rows.is_located
        message = f"{name} locate the rows, and shuffling puts neighbours on both sides."
    elif key.buffer is not None:
        is_offending = rows.find_rows_within_buffer()
        if not is_offending.any():
            detail = f"By {name}, no test row is within {key.buffer} of a training row."
            return CheckResult(Passed(_RULE_ID, detail, "exact"), mitigation=mitigation)
        subject = context.format_row_share(rows.count_rows(is_offending), "is", "are")
        message = f"{subject} within {key.buffer} of a training row, by {name}."
    else:
        adjacency = rows.measure_adjacency()
        is_offending = adjacency.is_adjacent
        subject = context.format_row_share(rows.count_rows(is_offending), "has", "have")
        message = f"{subject} a training row as the nearest neighbour, by {name}."
        advice = f"Verify a distance with `--coordinates {key.name} --buffer DISTANCE`."
        if not adjacency.is_conclusive:
            reason = f"The test rows have too few locations to tell blocks from chance. {advice}"
            return CheckResult(Unchecked(_RULE_ID, reason))
        if not adjacency.is_interleaved:
            detail = f"{message} Shuffling would give far more. {advice}"
            return CheckResult(Passed(_RULE_ID, detail), mitigation=mitigation)
    finding = _build_finding(context, dependence, message, rows.count_rows(is_offending))
    finding = replace(finding, evidence=(build_split_map(context, dependence, rows, blocks),))
    return CheckResult(finding, rows.select_rows(is_offending), mitigation)


def _build_finding(
    context: CheckContext, dependence: SpatialDependence, message: str, row_count: int
) -> Finding:
    key, effect = dependence.key, dependence.effect
    finding = Finding(
        _RULE_ID,
        "leak",
        message,
        "Split by spatial blocks, so that the test rows lie apart from the training rows.",
        key.columns,
        row_count,
        code=context.snippets.split_by_coordinates(key),
    )
    if effect is None:
        return finding
    if not dependence.is_significant:
        message += " No evidence was found that neighbours are alike."
        return replace(finding, severity="note", message=message)
    message += " Neighbours are alike beyond what the other features explain"
    finding = replace(finding, message=f"{message} (correlation {min(effect.correlation, 1):.2f}).")
    if context.coordinates and context.split:
        return finding
    confirm = build_answer("yes", "--coordinates", key.name)
    allow = build_answer("no, it fills in between these locations", "--allow", *key.columns)
    return replace(
        finding,
        severity="suspect",
        question="Will the model be used in areas that it has no training rows from?",
        answers=(PROVIDE_SPLIT_ANSWER if context.coordinates else confirm, allow),
    )
