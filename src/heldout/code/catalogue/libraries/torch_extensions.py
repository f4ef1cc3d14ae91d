"""The data sets and loaders of torchtext, PyTorch Geometric and MONAI."""

from heldout.code.catalogue.entries import Library, declare

_DATASET_METHODS = [
    declare(
        "split", "dataset-split", "split_ratio=0.7", traits="returns-tuple", weights="split_ratio"
    )
]

LIBRARY = Library(
    ("torchtext", "torch_geometric", "monai"),
    entries=[
        declare("BucketIterator.splits Iterator.splits BPTTIterator.splits", "wrapper"),
        declare("splits", "predefined-splits", methods=_DATASET_METHODS),
        declare(
            "TabularDataset", "directory-source", "path", path="path", methods=_DATASET_METHODS
        ),
        declare(
            "DataLoader BucketIterator Iterator CacheDataset",
            "loader",
            "dataset",
            features="dataset data",
        ),
        declare("TUDataset", "directory-source", "root, name", path="name"),
    ],
)
