from heldout.rules import Rule

GROUP_OVERLAP = Rule(
    id="group-overlap",
    title="One entity has rows in both training and test",
    commands=("audit", "run", "check"),
    meaning=(
        "Group leakage: a customer, patient or device has rows in both training and test. The "
        "model can recognise the entity and memorise its outcome, which it cannot do for a new "
        "one. Dropping the id does not help, because the other columns still identify the entity. "
        "If the model will only predict for the same entities, the overlap is valid: say so with "
        "`--allow COLUMN`."
    ),
    setup="""
import numpy as np
from sklearn.model_selection import KFold
import heldout

rng = np.random.default_rng(0)
customer = np.repeat(np.arange(60), 10)
data = {
    "customer": customer,
    "spend": rng.normal(size=60)[customer] + rng.normal(0, 0.01, 600),
    "churned": rng.integers(0, 2, 60)[customer],
}
""",
    wrong="""
cv = KFold(5, shuffle=True, random_state=0)
print(heldout.audit(data, "churned", group="customer", cv=cv))
""",
    right="""
cv = heldout.Folds(5, group="customer")
print(heldout.audit(data, "churned", group="customer", cv=cv))
""",
    bias=(
        "From nothing to the whole score. It grows with the number of rows per entity, with how "
        "constant an entity's outcome is, and with the model's capacity. A small score gap does "
        "not clear an overlap: another model, or more features, can widen it."
    ),
    lesson="identity",
)
