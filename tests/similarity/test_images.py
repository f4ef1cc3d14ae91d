"""Copies of generated images, through the audit, the split and the reports."""

import base64
import io
import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

import heldout
from heldout.render.html import render_page
from heldout.reports.loading import load_report
from heldout.similarity.images import decoding

TRAIN_COUNT, CLEAN_COUNT = 30, 8


def generate_image(seed):
    """Return noise at three scales, which has the spectrum of a photo."""
    rng = np.random.default_rng(seed)
    layers = (
        Image.fromarray(rng.integers(0, 256, (size, size, 3), np.uint8)).resize((160, 120))
        for size in (5, 11, 23)
    )
    return Image.fromarray(np.mean([np.asarray(x) for x in layers], axis=0).astype(np.uint8))


def add_watermark(image):
    image = image.copy()
    ImageDraw.Draw(image).text((30, 70), "sample", "white", font_size=18)
    return image


EDITS = [
    lambda image: image,
    lambda image: image.resize((64, 64)),
    ImageOps.mirror,
    lambda image: image.transpose(Image.Transpose.ROTATE_90),
    lambda image: image.crop((35, 4, 155, 94)),
    lambda image: image.rotate(12),
    lambda image: image.rotate(-7, expand=True),
    lambda image: ImageEnhance.Brightness(image).enhance(0.6).convert("L"),
    add_watermark,
    lambda image: ImageOps.expand(image, 25, "white"),
]


def encode_image(image, image_format="JPEG"):
    image.save(output := io.BytesIO(), image_format)
    return output.getvalue()


def build_frame(contents, labels=None):
    labels = labels or ["ab"[index % 2] for index in range(len(contents))]
    return pd.DataFrame({"image": contents, "label": labels})


@pytest.fixture(scope="module")
def train():
    return build_frame([encode_image(generate_image(i), "PNG") for i in range(TRAIN_COUNT)])


@pytest.fixture(scope="module")
def clean():
    return build_frame([encode_image(generate_image(100 + i)) for i in range(CLEAN_COUNT)])


@pytest.fixture(scope="module")
def leaky(train, clean):
    """Row i copies training row i. The last copy is byte-identical; the first is mislabelled."""
    contents = [encode_image(edit(generate_image(i))) for i, edit in enumerate(EDITS)]
    copies = build_frame([*contents, train.image[len(EDITS)]])
    copies.loc[0, "label"] = "b"
    return pd.concat([copies, clean], ignore_index=True)


@pytest.fixture(scope="module")
def report(train, leaky):
    return heldout.audit(train, target="label", test=leaky)


def count_rows_by_rule(report):
    return {finding.rule: finding.rows for finding in report.get_failing_findings()}


def get_near_finding(report):
    (finding,) = (item for item in report.findings if item.rule == "near-duplicate-rows")
    return finding


def test_every_edit_is_found_and_identical_bytes_are_counted_once(report):
    assert count_rows_by_rule(report) == {"duplicate-rows": 1, "near-duplicate-rows": len(EDITS)}


def test_conflicting_labels_are_counted_and_shown_first(report):
    finding = get_near_finding(report)
    assert "for 1 of them, a copy has a different label" in finding.message
    first_pair = finding.evidence[0].pairs[0]
    assert [(x.row, x.label) for x in first_pair] == [("train 1", "a"), ("test 1", "b")]
    assert Image.open(io.BytesIO(base64.b64decode(first_pair[0].jpeg))).size == (128, 96)


def test_score_is_unchecked_and_points_to_predictions(report):
    (reason,) = (item.reason for item in report.unchecked if item.rule == "score")
    assert report.scores is None
    assert "--predictions" in reason


def test_distinct_images_pass(train, clean):
    report = heldout.audit(train, target="label", test=clean, score=False)
    assert not report.findings
    assert "near-duplicate-rows" in [item.rule for item in report.passed]


def test_copies_within_training_with_conflicting_labels_are_a_note(train, clean):
    copy = build_frame([encode_image(generate_image(0))], ["b"])
    report = heldout.audit(pd.concat([train, copy]), target="label", test=clean, score=False)
    assert get_near_finding(report).severity == "note"
    assert "1 row within one side of the split has a copy" in get_near_finding(report).message


def test_copies_are_suspects_without_a_split(train, leaky):
    report = heldout.audit(pd.concat([train, leaky]), target="label", score=False)
    finding = get_near_finding(report)
    assert (finding.severity, finding.rows) == ("suspect", len(EDITS))


def test_split_keeps_copies_together(train, leaky):
    data = pd.concat([train, leaky], ignore_index=True)
    data["row"] = data.index
    _, test = heldout.split(data, group=[], test_size=0.5)
    is_test = data.row.isin(test.row).to_numpy()
    copy_count = len(EDITS) + 1
    assert list(is_test[:copy_count]) == list(is_test[TRAIN_COUNT:][:copy_count])


def test_split_warns_of_unreadable_images(train):
    data = pd.concat([train, build_frame([b"\xff\xd8\xff"])])
    with pytest.warns(UserWarning, match="1 image in image could not be compared: row 31"):
        heldout.split(data, group=[])


def test_heavily_augmented_photos_are_copies():
    contents = [encode_image(edit(generate_image(i))) for i in range(5) for edit in EDITS]
    report = heldout.audit(build_frame(contents), target="label", score=False)
    assert get_near_finding(report).rows == 5 * (len(EDITS) - 1)


def test_lookalike_images_are_no_copies():
    from sklearn.datasets import load_digits

    digits = [Image.fromarray((x * 15).astype(np.uint8)) for x in load_digits().images[:150]]
    contents = [encode_image(image, "PNG") for image in digits]
    test = build_frame([*contents[100:], encode_image(ImageOps.mirror(digits[0]), "BMP")])
    report = heldout.audit(build_frame(contents[:100]), target="label", test=test, score=False)
    assert count_rows_by_rule(report) == {"near-duplicate-rows": 1}


def test_unreadable_images_are_named_and_the_rest_are_compared(tmp_path, train, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_PIXELS", 20_000)
    files = {f"{index}.png": content for index, content in enumerate(train.image)}
    files["copy.jpg"] = encode_image(generate_image(0))
    files["truncated.png"] = train.image[1][:900]
    files["text.jpg"] = files["text_again.jpg"] = b"not an image"
    files["large.png"] = encode_image(generate_image(2).resize((200, 200)), "PNG")
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    build_frame([*files, "missing.jpg"]).to_csv(tmp_path / "manifest.csv", index=False)
    report = heldout.audit(tmp_path / "manifest.csv", target="label", score=False)
    assert get_near_finding(report).rows == 1
    assert [x.path for x in get_near_finding(report).evidence[0].pairs[0]] == ["0.png", "copy.jpg"]
    assert [x.reason for x in report.unchecked if x.rule == "near-duplicate-rows"] == [
        "5 images in image could not be compared: truncated.png (truncated or corrupt), "
        "text.jpg (not a supported image format), text_again.jpg (not a supported image format), "
        "large.png (more than 20,000 pixels), missing.jpg (no such file)."
    ]


@pytest.mark.parametrize("mode", ["I;16", "F", "RGBA", "P", "CMYK"])
def test_pixel_formats_give_the_same_thumbnail(mode):
    grey = generate_image(0).convert("L")
    image = grey.convert(mode)
    if mode == "I;16":
        image = Image.fromarray(np.asarray(grey).astype(np.uint16) * 200)
    actual, _ = decoding.decode_thumbnail(encode_image(image, "TIFF"))
    expected, _ = decoding.decode_thumbnail(encode_image(grey, "PNG"))
    assert np.corrcoef(actual.ravel(), expected.ravel())[0, 1] > 0.99


def test_terminal_lists_the_pairs(report):
    assert "image (train 1, a) and image (test 1, b)" in str(report)


def test_page_shows_previews(report):
    page = render_page(report)
    assert page.count('<img src="data:image/jpeg;base64,/9j/') == 2 * (4 + 1)
    assert len(page.encode()) < 300_000


@pytest.mark.parametrize(
    "preview",
    [
        '/9j/" onerror="alert(1)',
        "é",
        base64.b64encode(b"<svg></svg>").decode(),
        base64.b64encode(b"\xff\xd8\xff" + bytes(20_000)).decode(),
    ],
    ids=["markup", "not ASCII", "not JPEG", "too large"],
)
def test_invalid_stored_previews_are_left_out(report, tmp_path, preview):
    document = report.to_dict()
    for finding in document["findings"]:
        for first, second in finding["evidence"][0]["pairs"]:
            first["jpeg"] = second["jpeg"] = preview
    (tmp_path / "report.json").write_text(json.dumps(document))
    page = render_page(load_report(tmp_path / "report.json"))
    assert "<img" not in page
    assert "train 1" in page


@pytest.mark.spark
def test_spark_gives_the_same_counts(spark, train, leaky, report):
    train, test = (spark.createDataFrame(x, "image binary, label string") for x in (train, leaky))
    actual = heldout.audit(train, target="label", test=test, score=False)
    assert count_rows_by_rule(actual) == count_rows_by_rule(report)
