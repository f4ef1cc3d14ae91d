from heldout.demo.lesson import Lesson

_DATA = """
from sklearn.ensemble import HistGradientBoostingRegressor
import heldout
from heldout.demo.tables import orders

data = orders()
model = HistGradientBoostingRegressor(random_state=0)
"""
_WRONG = """
grouped = heldout.evaluate(model, data, target="total", group="customer", drop="date")
print(f"R2 {grouped.value:.2f}")
"""
_FINDING = """
cv, keys = heldout.Folds(5, group="customer"), {"group": "customer", "time": "date"}
report = heldout.audit(data, "total", cv=cv, **keys, select="time-overlap", score=False)
"""
_FIX = """
later = heldout.evaluate(model, data, target="total", group="customer", time="date")
print(f"R2 {later.value:.2f}")
"""


def add_sections(lesson: Lesson) -> None:
    lesson.run_code("The task", "Predict an order's total, over two years of rising prices.", _DATA)
    lesson.run_code(
        "The wrong way",
        "Grouped folds still train on one customer's 2024 and test on another's 2023, "
        "so the model always knows the prices of the day.",
        _WRONG,
    )
    lesson.run_code("The finding", "No customer is shared, but the dates are.", _FINDING)
    lesson.run_code("The fix", "Test on new customers and on later dates.", _FIX)
    lesson.add_conclusion(
        f"R2 is {lesson['grouped'].value:.2f} on new customers, and {lesson['later'].value:.2f} "
        "when their dates are also later.",
        lesson.collect_scores("r2", grouped="new customers", later="new customers, later dates"),
    )
