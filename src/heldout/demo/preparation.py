from heldout.demo.lesson import Lesson

_DATA = """
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

rng = np.random.default_rng(3)
X = np.concatenate([rng.normal(200, 40, 90), rng.normal(900, 100, 10)]).reshape(-1, 1)
y = rng.integers(0, 2, 100)
"""
_WRONG = """
leaky = StandardScaler().fit(X)
scaled = leaky.transform(X)
X_train, X_test, y_train, y_test = train_test_split(scaled, y, random_state=3)
model = LogisticRegression().fit(X_train, y_train)
score = model.score(X_test, y_test)
print(f"mean {leaky.mean_[0]:.1f}; 400 becomes {leaky.transform([[400]])[0, 0]:.3f}")
"""
_ALSO_WRONG = """
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=3)
scaler = StandardScaler().fit(X_train)
model = LogisticRegression().fit(scaler.transform(X_train), y_train)
test_scaler = StandardScaler().fit(X_test)
score = model.score(test_scaler.transform(X_test), y_test)
print(f"fitted on the test rows, 400 becomes {test_scaler.transform([[400]])[0, 0]:.3f}")
print(f"fitted on one live row, 400 becomes {StandardScaler().fit_transform([[400]])[0, 0]:.3f}")
"""
_FIX = """
scaler = StandardScaler().fit(X_train)
model = LogisticRegression().fit(scaler.transform(X_train), y_train)
score = model.score(scaler.transform(X_test), y_test)
print(f"mean {scaler.mean_[0]:.1f}; 400 becomes {scaler.transform([[400]])[0, 0]:.3f}")
"""


def add_sections(lesson: Lesson) -> None:
    lesson.run_code(
        "The task",
        "Scale 90 ordinary spends and 10 large ones. What does a spend of 400 become?",
        _DATA,
    )
    lesson.run_code(
        "The wrong way", "The scaler is fitted on all rows, the test rows among them.", _WRONG
    )
    lesson.run_code(
        "Also wrong", "Test rows, or live traffic, get a scaler of their own.", _ALSO_WRONG
    )
    lesson.lint_code("`heldout lint` finds both by static analysis, without running the code.")
    lesson.run_code("The fix", "Fit once, on the training rows, and use that fit everywhere.", _FIX)
    lesson.add_conclusion(
        f"The mean is {lesson['scaler'].mean_[0]:.1f} in the training rows, not "
        f"{lesson['leaky'].mean_[0]:.1f}. An unsupervised step usually moves the score little."
    )
