"""These tests download the default model once."""

import pytest

import heldout
from heldout.similarity.text.passages import compare_numbers
from tests.similarity.text_samples import RULE, audit_texts, get_findings, write_texts

pytest.importorskip("onnxruntime")

BAKER = "A baker sells 24 loaves of bread each morning for 3 dollars a loaf. How much money does he earn in 7 days?"  # noqa: E501
RESTATED = "Every morning, 24 bread loaves are sold by a baker at 3 dollars per loaf. What money will he earn over 7 days?"  # noqa: E501
RIVER = "Why did the old river town lose most of its trade after the railway reached the valley?"
RIVER_RESTATED = "Once the railway had reached that valley, why was most trade lost by the old town on the river?"  # noqa: E501
TEST, TRAIN = [BAKER, RIVER, *write_texts(10, seed=1)], write_texts(30, seed=2)


@pytest.mark.slow
def test_paraphrases_are_suspects_also_inside_a_document():
    train = [*TRAIN, f"{TRAIN[0]}. {RESTATED} {TRAIN[1]}.", RIVER_RESTATED, f"Quoted: {TEST[2]}"]
    report = audit_texts(train, TEST, semantic=True)
    assert [(f.severity, f.rows) for f in get_findings(report)] == [("leak", 1), ("suspect", 2)]
    assert not [item for item in report.unchecked if item.rule == RULE]


@pytest.mark.slow
def test_the_same_topic_with_other_numbers_is_no_paraphrase():
    variant = RESTATED.replace("24", "50").replace("7", "30")
    report = audit_texts([*TRAIN, variant], TEST, semantic=True)
    assert not get_findings(report)
    assert any("or paraphrased" in item.detail for item in report.passed)


@pytest.mark.slow
def test_decontaminate_removes_the_paraphrase_of_a_text_that_is_also_copied():
    train = {"text": [*TRAIN, f"Question: {BAKER}", RESTATED]}
    clean = heldout.decontaminate(train, {"text": TEST}, semantic=True)
    assert list(clean["text"]) == TRAIN


@pytest.mark.slow
def test_split_keeps_paraphrases_together():
    data = {"text": [BAKER, RIVER, RESTATED, RIVER_RESTATED]}
    sides = heldout.split(data, test_size=0.5, semantic=True)
    assert sorted(list(side["text"]) for side in sides) == [
        [BAKER, RESTATED],
        [RIVER, RIVER_RESTATED],
    ]


@pytest.mark.parametrize(
    ("names", "message"),
    [((), "has no tokenizer.json"), (("tokenizer.json", "model.onnx"), "could not be loaded")],
)
def test_an_invalid_model_directory_is_an_error(tmp_path, names, message):
    for name in names:
        (tmp_path / name).write_text("invalid")
    with pytest.raises(heldout.HeldoutError, match=message):
        audit_texts(TRAIN, TEST, semantic=True, semantic_model=str(tmp_path))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("$1,200 twice", "two times 1200.0", 1.0),
        ("3 or 4", "three", 0.5),
        ("one cat", "a cat", None),
    ],
)
def test_numbers_are_compared_by_value(first, second, expected):
    assert compare_numbers(first, second) == expected
