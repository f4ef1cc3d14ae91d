from heldout.rules import Rule

TEXT_CONTAMINATION = Rule(
    id="text-contamination",
    title="Test texts are inside training texts",
    commands=("audit",),
    meaning=(
        "Benchmark contamination: a test text is part of a training text, verbatim, lightly edited "
        "or wrapped in a prompt. It comes from web crawls, instruction data and merged data sets, "
        "and deduplication of whole rows does not remove it. Shared templates, system prompts and "
        "boilerplate do not count. With `--semantic`, paraphrases are reported as suspects. Remove "
        "the training rows that contain a test text."
    ),
    setup="""
import numpy as np
import heldout

rng = np.random.default_rng(0)

def write_texts(count):
    return [" ".join(f"word{n}" for n in rng.integers(0, 5000, 30)) for _ in range(count)]

questions, documents = write_texts(50), write_texts(200)
test = {"text": questions}
""",
    wrong="""
prompts = [f"Answer this question. {question} Explain each step." for question in questions[:10]]
print(heldout.audit({"text": documents + prompts}, test=test))
""",
    right="""
print(heldout.audit({"text": documents}, test=test))
""",
    bias=(
        "Up to the share of contaminated test rows, times the error rate on clean rows: a model "
        "that memorises its training texts answers those rows correctly. `--predictions` gives the "
        "score on the clean rows alone."
    ),
    lesson="contamination",
)
