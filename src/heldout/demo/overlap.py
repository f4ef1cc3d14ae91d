from heldout.demo.lesson import Lesson

_DATA = """
import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression
import heldout
from heldout.demo.tables import visits

data = visits(customers=120, each=12)
"""
_WRONG = """
shuffled = heldout.evaluate(LinearRegression(), data, target="spend", drop="customer")
grouped = heldout.evaluate(LinearRegression(), data, target="spend", group="customer")
print(f"R2 {shuffled.value:.2f} shuffled, {grouped.value:.2f} grouped")
"""
_SPLIT = """
small = visits(customers=6, each=4) | {"part": np.tile(["train", "test"], 12)}
overlap = {"group": "customer", "select": "group-overlap"}
report = heldout.audit(small, "spend", split_column="part", score=False, **overlap)
"""
_CURVE = """
report = heldout.audit(data, "spend", **overlap)
"""
_FIX = """
model = HistGradientBoostingRegressor(random_state=0)
leaky = heldout.evaluate(model, data, target="spend", drop="customer")
honest = heldout.evaluate(model, data, target="spend", group="customer")
print(f"R2 {leaky.value:.2f} shuffled, {honest.value:.2f} grouped")
"""


def add_sections(lesson: Lesson) -> None:
    lesson.run_code("The task", "Predict what a new customer will spend on a visit.", _DATA)
    lesson.run_code(
        "The wrong way",
        "Compare shuffled and grouped folds with one model, see little gap, and keep shuffling.",
        _WRONG,
    )
    lesson.run_code(
        "The finding",
        "Look at the split itself, here for six customers of four rows. Their values can overlap "
        "under either split: it is the identifier that defines it.",
        _SPLIT,
    )
    lesson.run_code(
        "The score impact",
        "A model that can memorise does gain. The overlap curve shows it fairly, with the same "
        "test rows and training size at every point; change those too, and it isolates nothing.",
        _CURVE,
    )
    lesson.run_code("The fix", "For new customers, keep groups apart whatever the gap.", _FIX)
    gap = lesson["shuffled"].value - lesson["grouped"].value
    lesson.add_conclusion(
        f"The split that inflates a linear model's R2 by {gap:.2f} gives boosted trees an R2 of "
        f"{lesson['leaky'].value:.2f}, where their honest one is {lesson['honest'].value:.2f}.",
        lesson.collect_scores(
            "r2",
            shuffled="linear, shuffled",
            grouped="linear, new customers",
            leaky="trees, shuffled",
            honest="trees, new customers",
        ),
    )
