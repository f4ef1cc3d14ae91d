import json
import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import heldout
from heldout.similarity.text.tokens import find_token_spans
from tests.similarity.text_samples import (
    RULE,
    audit_texts,
    count_contaminated,
    get_findings,
    replace_words,
    write_texts,
)

TEST, TRAIN = write_texts(40, seed=1), write_texts(100, seed=2)
(PADDING,) = write_texts(1, seed=3, length=500)
(PROMPT,) = write_texts(1, seed=4, length=120)


@pytest.mark.parametrize(
    "plant",
    [
        lambda text: text,
        lambda text: text.upper().replace(" ", " ,\n"),
        lambda text: f"{PADDING} {text} {PADDING}",
        lambda text: replace_words(text, {3, 11, 18, 25}),
        lambda text: f"{PADDING} {replace_words(text, {3, 11}, 'two words')} {PADDING}",
        lambda text: replace_words(text, {5, 6, 20}, ""),
    ],
)
def test_copies_are_counted(plant):
    assert count_contaminated([*TRAIN, *map(plant, TEST[:7])], TEST) == 7


def test_a_fragment_or_scattered_fragments_are_no_copy():
    words = TEST[0].split()
    scattered = f" {PADDING} ".join(" ".join(words[i : i + 10]) for i in (0, 10, 20))
    assert count_contaminated([*TRAIN, " ".join(TEST[1].split()[:12]), scattered], TEST) == 0


def test_a_text_is_not_matched_across_two_training_rows():
    words = TEST[0].split()
    assert count_contaminated([*TRAIN, " ".join(words[:15]), " ".join(words[15:])], TEST) == 0


@pytest.mark.parametrize("test_count", [1, 2, 40])
def test_a_shared_prompt_is_no_finding(test_count):
    train, test = ([f"{PROMPT} {text}" for text in texts] for texts in (TRAIN, TEST[:test_count]))
    assert count_contaminated(train, test) == 0
    assert count_contaminated([*train, test[0]], test) == 1


def test_filled_templates_are_neither_contamination_nor_near_duplicates():
    rng = random.Random(0)
    template = "Ann has {} apples and gives {} of them to Bob. How many are left after {} days?"
    texts = list({template.format(*rng.choices(range(100), k=3)): 0 for _ in range(3000)})
    assert not audit_texts(texts[300:], texts[:300]).findings


def test_a_question_is_found_without_the_prompt_of_the_test_set():
    assert count_contaminated([*TRAIN, *TEST[:3]], [f"{PROMPT} {text}" for text in TEST]) == 3


def test_a_text_with_many_edited_copies_is_no_template():
    rng = random.Random(0)
    copies = [replace_words(TEST[0], rng.sample(range(30), 2), f"new{n}") for n in range(30)]
    (finding,) = get_findings(audit_texts([*TRAIN, *copies], TEST))
    assert finding.message.endswith("1 in part or edited, in 30 training rows.")


def test_boilerplate_rows_and_short_texts_are_listed_as_unchecked():
    notice = "This comment has been removed by a moderator of this forum."
    report = audit_texts([*TRAIN, notice, "thank you"], [*TEST, *[notice] * 10, "thank you"])
    assert not get_findings(report)
    reasons = [item.reason for item in report.unchecked if item.rule == RULE]
    assert reasons[0].startswith("Did not search for 11 test texts in text")
    assert reasons[1] == "Paraphrases were not checked: add `--semantic`."


@pytest.mark.parametrize(("first", "last"), [(0x4E00, 0x5200), (0x3041, 0x3090), (0x0E01, 0x0E2E)])
def test_scripts_without_spaces(first, last):
    rng = random.Random(0)
    texts = ["".join(chr(rng.randint(first, last)) for _ in range(80)) for _ in range(60)]
    test, train = texts[:20], texts[20:]
    edited = test[1][:20] + test[1][22:50] + chr(first) + test[1][50:]
    assert count_contaminated([*train, train[0] + test[0] + train[1], edited], test) == 2


def test_unicode_case_width_and_punctuation_are_ignored():
    text = "L'élève «Ёжик» a acheté 25 pommes — et trois poires au marché"
    copy = "l\u2019E\u0301LÈVE ёжик a acheté \uff12\uff15 pommes et trois poires au marché!"
    assert count_contaminated([*TRAIN, copy], [*TEST, text]) == 1


def test_any_column_is_compared_with_any_other():
    train = {"prompt": TRAIN[:50], "reply": [*TRAIN[50:98], *TEST[:2]], "label": [0, 1] * 25}
    test = {"prompt": TEST[:20], "reply": TEST[20:], "label": [0, 1] * 10}
    (finding,) = get_findings(heldout.audit(train, "label", test, score=False))
    assert (finding.rows, finding.columns, finding.severity) == (2, ("prompt",), "leak")


def test_folds_count_only_the_contained_rows():
    texts = [*TEST, f"{TEST[0]} {PADDING} {TEST[1]}"]
    data = {"text": texts, "label": [0, 1] * 20 + [0], "fold": [0, 1] * 20 + [1]}
    (finding,) = get_findings(heldout.audit(data, "label", fold_column="fold", score=False))
    assert finding.rows == 1


def test_no_split_says_what_was_not_checked():
    report = heldout.audit({"text": TRAIN, "label": [0, 1] * 50}, "label", score=False)
    (item,) = (item for item in report.unchecked if item.rule == RULE)
    assert "Give `--test FILE`" in item.reason


def test_near_duplicates_still_compare_texts_if_this_rule_is_ignored():
    train = [*TRAIN, *(replace_words(text, {4}) for text in TEST[:20])]
    report = audit_texts(train, TEST, ignore=RULE)
    assert [(f.rule, f.rows) for f in report.findings] == [("near-duplicate-rows", 20)]


def test_split_keeps_a_text_with_the_document_that_contains_it():
    documents = [
        f"{padding} {text}" for padding, text in zip(write_texts(40, 5, 300), TEST, strict=True)
    ]
    data = {"text": TEST + documents, "source": [*range(40)] * 2}
    train, test = heldout.split({"text": data["text"]}, copies="near")
    source_by_text = dict(zip(*data.values(), strict=True))
    sides = [{source_by_text[text] for text in side["text"]} for side in (train, test)]
    assert sides[1]
    assert sides[0].isdisjoint(sides[1])


def test_evidence_marks_the_shared_text_and_escapes_it(tmp_path):
    text = "Was <script>alert(1)</script> written by the author of this old page in May or June?"
    report = audit_texts([*TRAIN, f"Intro. {text.replace('old', 'new')} End."], [text, *TEST])
    (evidence,) = json.loads(json.dumps(report.to_dict()))["findings"][0]["evidence"]
    shared = "Was <script>alert(1)</script> written by the author of this"
    assert evidence["pairs"][0]["train"] == {
        "row": "train 101",
        "column": "text",
        "segments": ["Intro. ", shared, " new ", "page in May or June", "? End."],
    }
    assert "new [[page in May or June]]? End." in " ".join(str(report).split())
    report.to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "<mark>Was &lt;script&gt;alert(1)" in page
    assert "<script" not in page


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text("abZ9 .\n\0éЖİ—😀語", max_size=30))
def test_token_spans_equal_a_character_loop(text):
    spaced = "".join(f" {c} " if c == "語" else c if c.isalnum() else " " for c in text)
    _, starts, ends = find_token_spans(text)
    assert [text[start:end] for start, end in zip(starts, ends, strict=True)] == spaced.split()


@pytest.mark.spark
def test_spark_counts_equal_those_of_duckdb(tmp_path, spark):
    copies = [f"{PADDING} {TEST[0]}", replace_words(TEST[1], {7, 15}), TEST[2]]
    for name, texts in ("train", TRAIN + copies), ("test", TEST):
        rows = (f"{text},{index % 2}\n" for index, text in enumerate(texts))
        (tmp_path / f"{name}.csv").write_text("text,label\n" + "".join(rows))
    arguments = (tmp_path / "train.csv", "label", tmp_path / "test.csv")
    expected, actual = (
        heldout.audit(*arguments, score=False, select=RULE, engine=engine).findings
        for engine in ("duckdb", "spark")
    )
    assert expected[0].rows == 3
    # The printed code names the engine.
    assert [replace(f, code=None) for f in actual] == [replace(f, code=None) for f in expected]
