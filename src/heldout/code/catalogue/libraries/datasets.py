"""Hugging Face Datasets and TensorFlow Datasets."""

from heldout.code.catalogue.entries import Library, declare

# A method without an entry, such as `batch` or `rename_column`, keeps every row.
DATASET_METHODS = [
    declare("map with_transform", "map-method", "function=None", function="function transform"),
    declare("set_transform", "map-method", "transform", traits="in-place", function="transform"),
    declare("filter shard", "filter-method"),
    declare("select", "subset-method", "indices", indices="indices"),
    declare("take", "range-method", "n", stop="n"),
    declare("skip", "range-method", "n", start="n"),
    declare("shuffle", "shuffle-method", "seed=None", seed="seed"),
    declare("to_pandas", "conversion"),
    declare("save_to_disk", "save-method", "dataset_path", path="dataset_path"),
    declare("to_json to_csv to_parquet", "save-method", "path_or_buf", path="path_or_buf"),
    declare(
        "train_test_split",
        "dataset-split",
        "test_size=None, train_size=None, shuffle=True, stratify_by_column=None, seed=None",
        weights="test_size train_size",
        shuffle="shuffle",
        seed="seed",
    ),
]

LIBRARY = Library(
    ("datasets", "tensorflow_datasets"),
    traits="common-name",
    entries=[
        declare(
            "load_dataset",
            "hub-source",
            "path, name, data_dir, data_files, split",
            path="path",
            part="name data_dir",
            files="data_files",
            split="split",
            methods=DATASET_METHODS,
        ),
        declare(
            "load_from_disk",
            "hub-source",
            "dataset_path",
            path="dataset_path",
            directory="dataset_path",
        ),
        declare(
            "tensorflow_datasets.load",
            "hub-source",
            "name, *, with_info=False",
            path="name",
            split="split",
            info="with_info",
        ),
        declare(
            "Dataset.from_pandas Dataset.from_dict Dataset.from_list Dataset.from_polars",
            "loader",
            "df",
            features="df mapping",
            legacy="df mapping",
            methods=DATASET_METHODS,
        ),
        declare("DatasetDict", "dataset-dict"),
        declare("concatenate_datasets", "dataset-stack", "dsets", features="dsets"),
        declare("interleave_datasets", "dataset-stack", "datasets", features="datasets"),
    ],
)
