from heldout.rules import Rule

IDENTIFIER_FEATURE = Rule(
    id="identifier-feature",
    title="An id or row number predicts the target",
    commands=("audit", "run", "check"),
    meaning=(
        "A column that only identifies the rows predicts the target, because of how the table was "
        "assembled: for example, the cases were numbered first and the controls later. New rows "
        "get new ids, which carry no information. A file that is merely sorted by its target is at "
        "most a note."
    ),
    setup="""
import numpy as np
import heldout

rng = np.random.default_rng(0)
ill = np.repeat([1, 0], 300)  # the cases were registered first
data = {"record_id": 1000 + np.arange(600), "marker": ill + rng.normal(size=600), "ill": ill}
""",
    wrong="""
print(heldout.audit(data, "ill"))
""",
    right="""
del data["record_id"]
print(heldout.audit(data, "ill"))
""",
    bias=(
        "As large as the association between id and target. Where the classes were collected one "
        "after the other, one threshold on the id gives a perfect score."
    ),
    lesson="identity",
)
