"""Sample reports, with every kind of evidence."""

import math

from heldout.core.evidence import (
    CodeStep,
    CodeTrace,
    Crosstab,
    ExampleRows,
    GroupAllocation,
    GroupSample,
    Location,
    ScatterSample,
    Timeline,
)
from heldout.core.report import (
    Answer,
    ChecklistItem,
    CurvePoint,
    Finding,
    OverlapCurve,
    Passed,
    Report,
    Scores,
    ScoreStep,
    Unchecked,
)


def make_full_report(name="customer"):
    """`name` fills every field that can hold a user's text."""
    entities = tuple(
        GroupSample(f"{name}{n}", (n, n + 0.4, n + 0.9, n + 1.2), (False, True) * 2, n > 3)
        for n in range(6)
    )
    days = tuple(f"2024-{month:02}-01" for month in range(1, 13))
    location = Location(f"{name}.py", 12)
    evidence = (
        GroupAllocation(name, name, entities),
        ExampleRows(name, ("row", name), (("1", name), ("9", name)), paired=True),
        Timeline(name, days, (40,) * 12, (10,) * 12),
        ScatterSample(name, name, tuple((n, 2.0 * n) for n in range(50))),
        Crosstab(name, name, ("missing", name), ("0", name), ((700, 0), (0, 300))),
        CodeTrace((CodeStep("fitted here", location, f"scaler.fit({name})"),)),
    )
    findings = (
        Finding("too-good", "note", "The score is near perfect.", "Look for a leak."),
        Finding(
            "group-overlap",
            "suspect",
            f"412 of 500 test rows belong to a {name} that is also in training.",
            f"Keep the rows of each {name} together.",
            columns=(name,),
            question=f"Will the model meet a new {name}?",
            answers=(Answer("Yes", f"--group {name}"), Answer("No", f"--allow {name}")),
            code=f"import heldout\n\ncv = heldout.Folds(5, group={name!r})",
            evidence=evidence[:5],
        ),
        Finding("fit-before-split", "leak", name, name, location=location, evidence=evidence[5:]),
    )
    steps = (
        ScoreStep("as given", 0.98, 0.97, 0.99, 0.5, 4000, 1000),
        ScoreStep("later dates only", math.nan),
        ScoreStep(f"new {name} only", 0.64, 0.58, 0.70, 0.51, 3900, 1100, if_confirmed=True),
    )
    curve = tuple(CurvePoint(n / 4, 0.4 - n / 20, 0.37 - n / 20, 0.43 - n / 20) for n in range(5))
    return Report(
        "audit",
        f"{name}.csv",
        findings,
        unchecked=(Unchecked("time-overlap", f"No time column in {name}.", location),),
        passed=(
            Passed("duplicate-rows", f"No row of {name} is on both sides.", "exact"),
            Passed("too-good", "The score is not near perfect."),
        ),
        scores=Scores("roc_auc", 0.51, steps, model=name, notes=(f"Fitted on {name}.",)),
        overlap_curve=OverlapCurve(name, "Brier score", curve, 400, 40, 2000),
        checklist=(ChecklistItem("Versions recorded", "unknown", f"Saved by {name}."),),
        facts=(f"5,000 rows of {name}.",),
    )
