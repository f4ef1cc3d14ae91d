from heldout.rules import Rule

TOO_GOOD = Rule(
    id="too-good",
    title="The score is near perfect, and no cause was found",
    commands=("audit", "run", "check"),
    meaning=(
        "Some tasks are easy, so this is a note, except for a saved model, where it is a suspect. "
        "But most leaks also give a near-perfect score, and some cannot be detected in the data. "
        "Check when each strong feature becomes known, and test on data that was collected "
        "separately."
    ),
    setup="""
import numpy as np
import heldout

rng = np.random.default_rng(0)
sick = rng.integers(0, 2, 600)
before = {f"sign_{n}": 0.4 * sick + rng.normal(size=600) for n in range(3)}
# Measured during treatment. Each is weak alone, so none stands out.
during = {f"lab_{n}": 1.8 * sick + rng.normal(size=600) for n in range(10)}
""",
    wrong="""
print(heldout.audit(before | during | {"sick": sick}, "sick"))
""",
    right="""
print(heldout.audit(before | {"sick": sick}, "sick"))
""",
    bias=(
        "Unknown: none if the task is easy, and up to the whole score if it is not. Compare with "
        "what a domain expert can achieve from the same columns."
    ),
    lesson="soundness",
)
