"""Keras and TensorFlow."""

from heldout.code.catalogue.entries import Library, When, declare
from heldout.code.catalogue.libraries.torch import NETWORK_METHODS

MODEL_METHODS = [*NETWORK_METHODS, declare("add", "add-layer-method")]
# A method without an entry, such as `batch` or `prefetch`, keeps every row.
DATASET_METHODS = [
    declare("map", "map-method", "map_func", function="map_func"),
    declare("filter shard", "filter-method"),
    declare("take", "range-method", "count", stop="count"),
    declare("skip", "range-method", "count", start="count"),
    declare("concatenate", "dataset-stack"),
    declare(
        "shuffle",
        "shuffle-method",
        "buffer_size, seed=None, reshuffle_each_iteration=True",
        seed="seed",
        when=[When("reshuffle_each_iteration", traits="reshuffles")],
    ),
]
# The methods of `ImageDataGenerator`.
GENERATOR_METHODS = {
    entry.name: entry
    for entries in (
        declare(
            "flow_from_directory",
            "directory-source",
            "directory",
            path="directory",
            part="classes",
            subset="subset",
        ),
        declare("flow", "dataset", "x, y=None", features="x", target="y", subset="subset"),
        declare(
            "flow_from_dataframe", "loader", "dataframe", features="dataframe", subset="subset"
        ),
    )
    for entry in entries
}

LIBRARY = Library(
    ("keras", "tensorflow", "tf_keras", "keras_preprocessing"),
    modules="layers callbacks utils models datasets.mnist applications.resnet50",
    removed="ImageDataGenerator TimeseriesGenerator Tokenizer",
    aliases={"tf": "tensorflow"},
    traits="elementwise row-filters",
    entries=[
        declare("Sequential Model", "network", traits="warm-start", methods=MODEL_METHODS),
        declare("preprocess_input decode_predictions", "wrapper"),
        declare(
            "keras.applications.*",
            "network",
            traits="warm-start",
            when=[When("include_top", (False,), traits="extracts-features")],
            methods=MODEL_METHODS,
        ),
        declare("Tokenizer Normalization TextVectorization Discretization", "unsupervised"),
        declare("StringLookup IntegerLookup", "categories"),
        declare("EarlyStopping", "early-stopping", "monitor='val_loss'", monitor="monitor"),
        declare(
            "ModelCheckpoint",
            "stateless",
            "filepath, monitor='val_loss', verbose=0, save_best_only=False",
            path="filepath",
            monitor="monitor",
            when=[When("save_best_only", role="early-stopping")],
        ),
        declare("load_data", "source", traits="example returns-train-and-test"),
        declare(
            """image_dataset_from_directory text_dataset_from_directory
            audio_dataset_from_directory""",
            "directory-source",
            "directory",
            path="directory",
            subset="subset",
            seed="seed",
            methods=DATASET_METHODS,
        ),
        declare(
            "timeseries_dataset_from_array TimeseriesGenerator",
            "dataset",
            "data, targets, length, /",
            window="length sequence_length",
            features="data",
            target="targets",
            start="start_index",
            stop="end_index",
            methods=DATASET_METHODS,
        ),
        declare(
            "Dataset.from_tensor_slices Dataset.zip",
            "dataset",
            "tensors",
            traits="takes-tuple",
            features="tensors",
            methods=DATASET_METHODS,
        ),
        declare(
            "ImageDataGenerator",
            "image-generator",
            when=[
                When(
                    "featurewise_center featurewise_std_normalization zca_whitening",
                    traits="learns",
                )
            ],
        ),
        declare("Sequence PyDataset", "dataset-class"),
        declare("set_random_seed", "seed", "seed", seed="seed"),
    ],
)
