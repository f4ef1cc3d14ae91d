"""A training corpus with GSM8K test questions planted in it, in six ways."""

import csv
import json
import random
from pathlib import Path

KINDS = ("exact", "edited", "prompt", "document", "edited document", "paraphrase")
_PLANTED_PER_KIND = 100
_LONG_DOCUMENT_SHARE = 0.02


def read_json_lines(path: Path) -> list[dict[str, str]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def write_corpus(sources: Path, directory: Path, document_count: int, seed: int) -> list[str]:
    """Write train.jsonl and test.jsonl. Return each test row's kind, or "clean"."""
    rng = random.Random(seed)
    gsm8k = sources / "grade-school-math/grade_school_math/data"
    test, train = (read_json_lines(gsm8k / f"{name}.jsonl") for name in ("test", "train"))
    rephrased = read_json_lines(sources / "llm-decontaminator/data/rephrase/rephrase_gsm8k.jsonl")
    with (sources / "CharCnn_Keras/data/ag_news_csv/test.csv").open(newline="") as file:
        news = [f"{title}. {body}" for _, title, body in csv.reader(file)]
    vocabulary = " ".join(news[:500]).split()

    def edit_words(text: str) -> str:
        words = text.split()
        for _ in range(rng.randint(3, 5)):
            index = rng.randrange(len(words))
            insertion, deleted_count = rng.choice([(1, 1), (1, 0), (0, 1)])
            words[index : index + deleted_count] = rng.choices(vocabulary, k=insertion)
        return " ".join(words)

    def build_document(*inner: str) -> str:
        return " ".join([*rng.choices(news, k=rng.randint(2, 15)), *inner, *rng.choices(news, k=8)])

    def wrap_in_prompt(item: dict[str, str]) -> str:
        instruction = "Solve the following problem, and explain your reasoning step by step."
        return f"{instruction}\nQuestion: {item['question']}\nAnswer: {item['answer']}"

    kinds = [kind for kind in KINDS for _ in range(_PLANTED_PER_KIND)]
    kinds += ["clean"] * (len(test) - len(kinds))
    rng.shuffle(kinds)
    documents = []
    for kind, item, paraphrase in zip(kinds, test, rephrased, strict=True):
        question = item["question"]
        planted = {
            "exact": question,
            "edited": edit_words(question),
            "prompt": wrap_in_prompt(item),
            "document": build_document(question),
            "edited document": build_document(edit_words(question)),
            "paraphrase": paraphrase["text"].removeprefix("Question: ").split("\nAnswer:")[0],
        }
        documents += [planted[kind]] if kind in planted else []
    # GSM8K's training questions are the hard negatives: they share topics and templates.
    negatives = [rng.choice([item["question"], wrap_in_prompt(item)]) for item in train]
    documents += negatives[: (document_count - len(documents)) // 2]
    while len(documents) < document_count:
        is_long = rng.random() < _LONG_DOCUMENT_SHARE
        documents.append(build_document() if is_long else " ".join(rng.choices(news, k=2)))
    rng.shuffle(documents)
    for name, texts in ("train", documents), ("test", [item["question"] for item in test]):
        lines = (json.dumps({"text": text}) + "\n" for text in texts)
        (directory / f"{name}.jsonl").write_text("".join(lines))
    return kinds
