from heldout.core.report import Scores, ScoreStep
from heldout.demo.lesson import Lesson

_DATA = """
import numpy as np
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

rng = np.random.default_rng(0)
X = rng.normal(size=(100, 5000))
y = rng.integers(0, 2, 100)
"""
_WRONG = """
best = SelectKBest(f_classif, k=20).fit_transform(X, y)
leaky = cross_val_score(LogisticRegression(), best, y, cv=5).mean()
print(f"accuracy {leaky:.2f}")
"""
_FIX = """
model = make_pipeline(SelectKBest(f_classif, k=20), LogisticRegression())
honest = cross_val_score(model, X, y, cv=5).mean()
print(f"accuracy {honest:.2f}")
"""


def add_sections(lesson: Lesson) -> None:
    lesson.run_code("The task", "Predict coin flips from 5,000 columns of noise.", _DATA)
    lesson.run_code("The wrong way", "Keep the 20 best columns, then cross-validate.", _WRONG)
    lesson.lint_code("`heldout lint` sees that the selection used the test rows' labels.")
    lesson.run_code("The fix", "Select inside each fold.", _FIX)
    leaky, honest, positive_share = lesson["leaky"], lesson["honest"], lesson["y"].mean()
    baseline = max(positive_share, 1 - positive_share)
    steps = (
        ScoreStep("selected on all rows", leaky, baseline=baseline),
        ScoreStep("selected inside each fold", honest, baseline=baseline),
    )
    lesson.add_conclusion(
        f"Pure noise scores {leaky:.2f} when the selection sees every label, and {honest:.2f} "
        "when it does not.",
        Scores("accuracy", baseline, steps),
    )
