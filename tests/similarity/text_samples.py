"""Random texts, and audits of them."""

import random

import heldout

RULE = "text-contamination"


def write_texts(count, seed, length=30):
    rng = random.Random(seed)
    return [" ".join(f"w{rng.randrange(20_000)}" for _ in range(length)) for _ in range(count)]


def replace_words(text, indices, word="other"):
    return " ".join(word if i in indices else old for i, old in enumerate(text.split()))


def audit_texts(train, test, **options):
    return heldout.audit({"text": train}, test={"text": test}, score=False, **options)


def get_findings(report):
    return [finding for finding in report.findings if finding.rule == RULE]


def count_contaminated(train, test, **options):
    return sum(f.rows for f in get_findings(audit_texts(train, test, select=RULE, **options)))
