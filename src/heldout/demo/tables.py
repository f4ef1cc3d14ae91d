"""The lessons' generated tables, as dicts of arrays, which need no table library.

Users paste lesson code that calls these functions, so their names and parameters are stable.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Columns = dict[str, NDArray[Any]]

_FIRST_DAY = np.datetime64("2023-01-01T00:00:00")
_DAY = np.timedelta64(86_400, "s")


def transactions(customers: int = 300, each: int = 50) -> Columns:
    """Customers who will churn buy less often, spend less and favour category 0, the offers."""
    rng = np.random.default_rng(0)
    churned = rng.permutation(customers) % 2
    customer = np.repeat(np.arange(customers), each)

    def sample_effect(effect: float) -> NDArray[np.float64]:
        return (effect * churned + rng.normal(size=customers))[customer]

    days_between = rng.exponential(3 * np.exp(0.5 * sample_effect(1.2)))
    days = days_between.reshape(customers, each).cumsum(axis=1).ravel()
    on_offer = sample_effect(1.0) + rng.normal(size=len(customer)) > 0.5
    return {
        "customer": customer,
        "date": _FIRST_DAY + days * _DAY,
        "region": rng.integers(1, 5, customers)[customer],
        "category": np.where(on_offer, 0, rng.integers(1, 3, len(customer))),
        "spend": np.exp(4 + 0.3 * sample_effect(-1.0) + rng.normal(0, 0.3, len(customer))).round(2),
        "churned": churned[customer],
    }


def orders(customers: int = 300, rows: int = 3000) -> Columns:
    """Two years of orders, under an inflation that also moves the price of fuel."""
    rng = np.random.default_rng(0)
    years = rng.uniform(0, 2, rows)
    items = rng.integers(8, 12, rows)
    return {
        "customer": rng.integers(0, customers, rows),
        "date": (_FIRST_DAY + 365 * years * _DAY).astype("datetime64[D]"),
        "items": items,
        "fuel_price": (1.5 * 1.4**years + rng.normal(0, 0.02, rows)).round(3),
        "total": (10 * items * 1.4**years + rng.normal(0, 10, rows)).round(2),
    }


def visits(customers: int, each: int) -> Columns:
    """Visits whose spend is an effect of age plus a per-customer random effect."""
    rng = np.random.default_rng(0)
    customer = np.repeat(np.arange(customers), each)
    age, distance = rng.uniform(20, 70, customers), rng.uniform(1, 30, customers)
    mean_spend = 40 + 0.8 * age + rng.normal(0, 12, customers)
    return {
        "customer": customer + 1,
        "age": age[customer].round(1),
        "distance": (distance[customer] + rng.normal(0, 0.1, len(customer))).round(2),
        "spend": (mean_spend[customer] + rng.normal(0, 3, len(customer))).round(2),
    }


def calls(rows: int = 3000) -> Columns:
    """Sales calls. One that ends in a sale goes on for longer."""
    rng = np.random.default_rng(0)
    age, balance = rng.integers(20, 80, rows), rng.lognormal(7, 1, rows).round()
    interest = 0.02 * (age - 50) + 0.5 * (np.log(balance) - 7) + rng.normal(size=rows)
    sold = (interest > 0.6).astype(int)
    return {
        "age": age,
        "balance": balance,
        "call_duration": rng.lognormal(4.5 + 1.5 * sold, 0.55).round(),
        "sold": sold,
    }


def quiz(documents: int = 400, questions: int = 200) -> tuple[Columns, Columns]:
    """A corpus and a four-choice quiz. 30% of the questions are in a document, with the answer."""
    rng = np.random.default_rng(0)
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    vocabulary = ["".join(word) for word in rng.choice(syllables, (3000, 3))]

    def sample_texts(count: int, word_count: int) -> list[str]:
        return [" ".join(words) for words in rng.choice(vocabulary, (count, word_count))]

    asked = [f"{text}?" for text in sample_texts(questions, 14)]
    answers = rng.choice(list("ABCD"), questions)
    texts = [f"{text}." for text in sample_texts(documents, 60)]
    leaked = rng.permutation(questions)[: round(0.3 * questions)]
    for document, question in zip(rng.permutation(documents), leaked, strict=False):
        texts[document] += f" Question: {asked[question]} Answer: {answers[question]}"
    return {"text": np.array(texts)}, {"question": np.array(asked), "answer": answers}
