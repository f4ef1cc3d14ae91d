from heldout.demo.lesson import Lesson

_DATA = """
from sklearn.ensemble import HistGradientBoostingClassifier
import heldout
from heldout.demo.tables import transactions

data = transactions()
dates = data.pop("date")
model = HistGradientBoostingClassifier(random_state=0)
"""
_WRONG = """
shuffled = heldout.evaluate(model, data, target="churned", scoring="accuracy")
print(f"accuracy {shuffled.value:.2f}")
"""
_FINDING = """
report = heldout.audit(data, "churned", group="customer", select="group-overlap", score=False)
"""
_FIX = """
grouped = heldout.evaluate(model, data, target="churned", group="customer", scoring="accuracy")
print(f"accuracy {grouped.value:.2f}")
"""
_RECOVERY = """
keys = {"group": "customer", "time": "date"}
data = heldout.features.event_frequency(data | {"date": dates}, **keys)
data = heldout.features.time_since_last(data, **keys)
data = heldout.features.rolling(data, "spend", window="7d", **keys)
data = heldout.features.category_share(data, "category", **keys)
data = heldout.features.peer_mean(data, "spend", similar="region", **keys)
del data["date"]
behavioural = heldout.evaluate(model, data, target="churned", group="customer", scoring="accuracy")
print(f"accuracy {behavioural.value:.2f}")
"""


def add_sections(lesson: Lesson) -> None:
    lesson.run_code("The task", "Predict who will churn, from 50 transactions per customer.", _DATA)
    lesson.run_code(
        "The wrong way",
        "Shuffled folds train on 40 of a customer's transactions and test on the other 10, "
        "so the model only has to learn who is who.",
        _WRONG,
    )
    lesson.run_code("The finding", "The audit counts the overlap.", _FINDING)
    lesson.run_code(
        "The fix", "Hold out whole customers, and keep the id out of the features.", _FIX
    )
    lesson.run_code(
        "The recovery", "Describe behaviour instead of identity, from earlier rows only.", _RECOVERY
    )
    lesson.add_conclusion(
        f"Accuracy falls from {lesson['shuffled'].value:.2f} to {lesson['grouped'].value:.2f} on "
        f"new customers, and behaviour brings it back to {lesson['behavioural'].value:.2f}.",
        lesson.collect_scores(
            "accuracy",
            shuffled="shuffled rows",
            grouped="new customers",
            behavioural="new customers, with behaviour",
        ),
    )
