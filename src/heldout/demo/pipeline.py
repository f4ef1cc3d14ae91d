from heldout.demo.lesson import Lesson

_DATA = """
import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

rng = np.random.default_rng(3)
X = rng.normal(size=(200, 6))
X[rng.random(X.shape) < 0.1] = np.nan
y, is_missing = (X[:, 0] > 0).astype(int), np.isnan(X[:, 0])
y[is_missing] = rng.integers(0, 2, is_missing.sum())
"""
_WRONG = """
preprocessed = StandardScaler().fit_transform(SimpleImputer().fit_transform(X))
leaky = cross_val_score(LogisticRegression(), preprocessed, y, cv=5)
print(*leaky.round(3), sep=", ")
"""
_FIX = """
model = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression())
honest = cross_val_score(model, X, y, cv=5)
print(*honest.round(3), sep=", ")
"""


def add_sections(lesson: Lesson) -> None:
    lesson.run_code("The task", "Impute, scale and classify a table with missing cells.", _DATA)
    lesson.run_code("The wrong way", "Preprocess all rows by hand, then cross-validate.", _WRONG)
    lesson.lint_code(
        "`heldout lint` sees that every fold's test rows were used to fit the preprocessing."
    )
    lesson.run_code("The fix", "A pipeline refits each step on each fold's training rows.", _FIX)
    lesson.add_conclusion(
        f"Accuracy is {lesson['honest'].mean():.3f} with the pipeline and "
        f"{lesson['leaky'].mean():.3f} by hand. These steps cost little, but only the pipeline "
        "stays right when a costly one joins them."
    )
