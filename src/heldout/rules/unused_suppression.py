from heldout.rules import Rule

UNUSED_SUPPRESSION = Rule(
    id="unused-suppression",
    title="A suppression comment is unused or misspelt",
    commands=("lint",),
    meaning=(
        "A `# heldout: ignore[RULE]` comment names no known rule, or its line has no such finding. "
        "This is a note. A comment for a finding of `heldout run` alone, or in a file with code "
        "that was not followed, is only checked for spelling."
    ),
    setup="""
from sklearn.datasets import load_iris
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB

X, y = load_iris(return_X_y=True)
""",
    wrong="""
print(cross_val_score(GaussianNB(), X, y).mean())  # heldout: ignore[fit-before-split]
""",
    right="""
print(cross_val_score(GaussianNB(), X, y).mean())
""",
    bias="None today, but the comment would hide a leak that a later edit adds to its line.",
    lesson="preparation",
)
