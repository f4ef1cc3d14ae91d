from heldout.rules import Rule

TARGET_LEAK = Rule(
    id="target-leak",
    title="A feature reveals the target",
    commands=("audit", "lint", "run", "check"),
    meaning=(
        "Target leakage: a feature is the target under another name, is computed from it, or is "
        "recorded after it, such as a refund date, the length of the sales call or a part of the "
        "total. It is not available at prediction time. No split fixes it; drop the column. If it "
        "is known at prediction time, say so with `--allow COLUMN`."
    ),
    setup="""
import numpy as np
import heldout

rng = np.random.default_rng(0)
visits = rng.normal(size=600)
churned = (visits + rng.normal(size=600) < 0).astype(int)
data = {"visits": visits, "account": np.where(churned, "closed", "open"), "churned": churned}
""",
    wrong="""
print(heldout.audit(data, "churned"))
""",
    right="""
del data["account"]
print(heldout.audit(data, "churned"))
""",
    bias=(
        "Usually the largest of all. The model relies on the one column and learns little else, so "
        "the score is near perfect under every cross-validation scheme, and in production the "
        "model can be worse than one that never had the column."
    ),
    lesson="hindsight",
)
