from heldout.demo.lesson import Lesson

_DATA = """
from sklearn.ensemble import HistGradientBoostingClassifier
import heldout
from heldout.demo.tables import calls

data = calls()
model = HistGradientBoostingClassifier(max_depth=3, random_state=0)
"""
_WRONG = """
leaky = heldout.evaluate(model, data, target="sold", scoring="roc_auc")
print(f"ROC AUC {leaky.value:.2f}")
"""
_FINDING = """
report = heldout.audit(data, "sold", score=False)
"""
_FIX = """
del data["call_duration"]
honest = heldout.evaluate(model, data, target="sold", scoring="roc_auc")
print(f"ROC AUC {honest.value:.2f}")
"""


def add_sections(lesson: Lesson) -> None:
    lesson.run_code("The task", "Choose whom to call, by predicting who will buy.", _DATA)
    lesson.run_code("The wrong way", "Use every column, the length of the call among them.", _WRONG)
    lesson.run_code(
        "The finding", "Only you know when a column is recorded, so the audit asks.", _FINDING
    )
    lesson.run_code("The fix", "Nobody knows a call's length before the call. Leave it out.", _FIX)
    lesson.add_conclusion(
        f"ROC AUC is {lesson['leaky'].value:.2f} with the call's length, and "
        f"{lesson['honest'].value:.2f} with what is known beforehand.",
        lesson.collect_scores("roc_auc", leaky="every column", honest="known before the call"),
    )
