from heldout.demo.lesson import Lesson

_DATA = """
import warnings
import numpy as np
import heldout
from heldout.demo.tables import quiz

corpus, test = quiz()

def answer_question(question, corpus):
    recalled = [text[-1] for text in corpus["text"] if question in text]
    return recalled[0] if recalled else "A"
"""
_WRONG = """
print(len(set(corpus["text"]) & set(test["question"])), "questions equal a document")
test["correct"] = np.array([answer_question(q, corpus) for q in test["question"]]) == test["answer"]
print(f"accuracy {test['correct'].mean():.2f}")
"""
_FINDING = """
options = {"test": test, "select": "text-contamination"}
report = heldout.audit(corpus, predictions="correct", **options)
"""
_FIX = """
with warnings.catch_warnings(action="ignore"):  # It warns that paraphrases were not checked.
    clean = heldout.decontaminate(corpus, test)
honest = np.mean([answer_question(q, clean) for q in test["question"]] == test["answer"])
print(f"{len(clean['text'])} of {len(corpus['text'])} documents left; accuracy {honest:.2f}")
report = heldout.audit(clean, score=False, **options)
"""


def add_sections(lesson: Lesson) -> None:
    lesson.run_code(
        "The task",
        "Answer a four-choice quiz in a generated language. The model recalls an answer that "
        "stands in its training corpus, and otherwise guesses.",
        _DATA,
    )
    lesson.run_code(
        "The wrong way", "Look for identical rows, find none, and trust the score.", _WRONG
    )
    lesson.run_code(
        "The finding",
        "Search for each question inside the documents. With per-row scores, the audit also "
        "scores the clean questions alone.",
        _FINDING,
    )
    lesson.run_code("The fix", "Remove those documents, and train again.", _FIX)
    lesson.add_conclusion(
        f"The accuracy of {lesson['test']['correct'].mean():.2f} was recall. Without the "
        f"contaminated documents it is {lesson['honest']:.2f}, where guessing gives 0.25."
    )
