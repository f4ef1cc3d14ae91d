from heldout.rules import Rule

NEAR_DUPLICATE_ROWS = Rule(
    id="near-duplicate-rows",
    title="Test rows are near-duplicates of training rows",
    commands=("audit",),
    meaning=(
        "Train-test contamination by near-duplicates: test rows differ from training rows only by "
        "rounding, a little noise or an edited cell. They come from augmentation, re-entered "
        "records and merged sources. Exact deduplication does not remove them. Keep each row in "
        "the same partition as its near-duplicates."
    ),
    setup="""
import numpy as np
import heldout

rng = np.random.default_rng(0)
X, y = rng.normal(size=(400, 8)), rng.integers(0, 2, 400)

def table(X, y):
    return {f"x{n}": column for n, column in enumerate(X.T)} | {"y": y}

def augment(X, y):
    return np.vstack([X, X + rng.normal(0, 0.001, X.shape)]), np.tile(y, 2)
""",
    wrong="""
more_X, more_y = augment(X, y)
train, test = table(more_X[:700], more_y[:700]), table(more_X[700:], more_y[700:])
print(heldout.audit(train, "y", test=test))
""",
    right="""
train, test = table(*augment(X[:300], y[:300])), table(X[300:], y[300:])
print(heldout.audit(train, "y", test=test))
""",
    bias=(
        "Almost that of exact duplicates. Trees and nearest neighbours treat a slightly perturbed "
        "row as the same row, so the error shrinks by up to the share of test rows that have a "
        "near-duplicate in training."
    ),
    lesson="overlap",
)
