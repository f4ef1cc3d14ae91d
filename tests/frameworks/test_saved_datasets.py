"""The `datasets` library writes what heldout reads, and reads what heldout writes."""

import pytest

import heldout
from tests.contents.helpers import count_duplicates, make_image

datasets = pytest.importorskip("datasets")


@pytest.mark.slow
def test_a_dataset_dict_of_images(tmp_path):
    features = datasets.Features(
        image=datasets.Image(), label=datasets.ClassLabel(names=["a", "b"])
    )
    splits = {
        name: datasets.Dataset.from_list(
            [{"image": {"bytes": make_image(seed)}, "label": seed % 2} for seed in seeds], features
        )
        for name, seeds in (("train", range(12)), ("test", [3, 100, 101]))
    }
    datasets.DatasetDict(splits).save_to_disk(tmp_path / "data", num_shards={"train": 2, "test": 1})
    assert count_duplicates(tmp_path / "data", "label") == [("leak", 1)]
    heldout.decontaminate(tmp_path / "data", out=tmp_path / "clean")
    clean = datasets.load_from_disk(tmp_path / "clean")
    assert clean.features == features
    assert list(clean["label"]) == [seed % 2 for seed in range(12) if seed != 3]
    assert clean[0]["image"].size == (32, 32)
