from heldout.rules import Rule

DUPLICATE_ROWS = Rule(
    id="duplicate-rows",
    title="Test rows duplicate training rows",
    commands=("audit", "run", "check"),
    meaning=(
        "Train-test contamination: test rows are exact duplicates of training rows, more often "
        "than chance explains. Duplicates come from joins, repeated exports and resampling; "
        "deduplication before the split removes them. Rows that are equal only because the columns "
        "have few distinct values are at most a note."
    ),
    setup="""
import numpy as np
import heldout

rng = np.random.default_rng(0)
rows = np.column_stack([rng.normal(size=(300, 3)), rng.integers(0, 2, 300)])
rows = np.vstack([rows, rows])  # the same export, loaded twice

def audit_split(rows):
    names = ["age", "spend", "visits", "churned"]
    train, test = (dict(zip(names, part.T)) for part in np.array_split(rng.permutation(rows), 2))
    return heldout.audit(train, "churned", test=test)
""",
    wrong="""
print(audit_split(rows))
""",
    right="""
print(audit_split(np.unique(rows, axis=0)))
""",
    bias=(
        "A flexible model predicts nearly every duplicated row correctly, so its error shrinks by "
        "up to the share of test rows that are duplicates: with half of them duplicated, the error "
        "can halve. A linear model gains little."
    ),
    lesson="overlap",
)
