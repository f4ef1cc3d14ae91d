"""torchvision and timm."""

from heldout.code.catalogue.entries import Library, declare
from heldout.code.catalogue.libraries.torch import NETWORK_METHODS

LIBRARY = Library(
    ("torchvision", "timm"),
    modules="datasets",
    entries=[
        declare(
            "ImageFolder DatasetFolder",
            "directory-source",
            "root",
            path="root",
            part="is_valid_file",
        ),
        declare(
            "MNIST FashionMNIST KMNIST CIFAR10 CIFAR100 USPS",
            "directory-source",
            "root, train=True",
            traits="named-dataset",
            part="train",
        ),
        declare(
            "EMNIST",
            "directory-source",
            "root, split, *, train=True",
            traits="named-dataset",
            part="train",
        ),
        declare(
            "SVHN STL10 CelebA Food101 Flowers102 GTSRB DTD ImageNet Imagenette Places365",
            "directory-source",
            "root, split='train'",
            traits="named-dataset",
            part="split",
        ),
        declare(
            "OxfordIIITPet",
            "directory-source",
            "root, split='trainval'",
            traits="named-dataset",
            part="split",
        ),
        declare("torchvision.models.* timm.create_model", "network", methods=NETWORK_METHODS),
        declare("torchvision.transforms.*", "row-function"),
    ],
)
