from heldout.demo.lesson import Lesson

_DATA = """
from unittest import mock
import numpy as np
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
import heldout
from heldout.demo.tables import visits

data = visits(customers=300, each=12)
model = make_pipeline(StandardScaler(), KNeighborsRegressor())

def fit_and_save(train, score):
    model.fit(np.column_stack([train["age"], train["distance"]]), train["spend"])
    heldout.save(model, "model.heldout", train, "spend", group="customer", score=score)
"""
_WRONG = """
train, test = heldout.split(data)
leaky = heldout.evaluate(model, train, target="spend", drop="customer")
with mock.patch("sklearn.__version__", "1.2.0"):  # simulates an older environment
    fit_and_save(train, leaky)
print(f"R2 {leaky.value:.2f}")
"""
_CHECK = """
report = heldout.check("model.heldout", test=test)
"""
_FIX = """
train, test = heldout.split(data, group="customer")
model.set_params(kneighborsregressor__n_neighbors=200)
honest = heldout.evaluate(model, train, target="spend", group="customer")
fit_and_save(train, honest)
report = heldout.check("model.heldout", test=test)
print(f"R2 {honest.value:.2f}")
"""


def add_sections(lesson: Lesson) -> None:
    lesson.run_code("The task", "Hand a model of customers' spend to a colleague.", _DATA)
    lesson.run_code(
        "The wrong way",
        "Get a great result and ship it, though a great result is a reason to look for a leak.",
        _WRONG,
    )
    lesson.run_code(
        "The finding",
        "`heldout.check` compares the saved library versions and training-row fingerprints.",
        _CHECK,
    )
    lesson.run_code(
        "The fix",
        "Split by customer, use a model that averages over many of them, and save it afresh.",
        _FIX,
    )
    lesson.add_conclusion(
        f"The great R2 of {lesson['leaky'].value:.2f} fails the checklist. The model that can be "
        f"handed over scores {lesson['honest'].value:.2f}.",
        lesson.collect_scores("r2", leaky="as first shipped", honest="new customers"),
    )
