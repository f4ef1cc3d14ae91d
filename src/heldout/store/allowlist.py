"""The types that are trusted by default: plain data, pure functions and validated trees."""

from typing import Any

import numpy as np
from sklearn import feature_selection, metrics, model_selection
from sklearn.ensemble import BaseEnsemble
from sklearn.gaussian_process import kernels

from heldout.store.serialization import Owners, walk_objects

# scikit-learn does not check these types' indices, so `are_trees_valid` does after loading.
TREE = "sklearn.tree._tree.Tree"
BOOSTED_TREE = "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"

_TRUSTED_NAMES = """
    builtins.object builtins.range collections.OrderedDict
    datetime.date datetime.timedelta functools.partial
    numpy.dtype numpy.floating numpy.integer numpy.mean numpy.median numpy.number
    heldout.features.encoder.TargetEncoder
    heldout.splitting.drop_keys.DropKeys
    heldout.splitting.folds.Folds
    sklearn._loss.loss.HalfTweedieLoss sklearn._loss.loss.HalfTweedieLossIdentity
    sklearn.calibration._CalibratedClassifier sklearn.calibration._SigmoidCalibration
    sklearn.calibration._TemperatureScaling
    sklearn.compose._column_transformer.make_column_selector
    sklearn.gaussian_process._gpc._BinaryGaussianProcessClassifierLaplace
    sklearn.impute._iterative.IterativeImputer sklearn.impute._iterative._ImputerTriplet
    sklearn.metrics._scorer._CurveScorer sklearn.metrics._scorer._MultimetricScorer
    sklearn.metrics._scorer._PassthroughScorer sklearn.metrics._scorer._Scorer
    sklearn.model_selection._search_successive_halving.HalvingGridSearchCV
    sklearn.model_selection._search_successive_halving.HalvingRandomSearchCV
    sklearn.model_selection._search_successive_halving._SubsampleMetaSplitter
    sklearn.model_selection._split._CVIterableWrapper
    sklearn.neural_network._stochastic_optimizers.AdamOptimizer
    sklearn.neural_network._stochastic_optimizers.SGDOptimizer
    sklearn.utils._bunch.Bunch
    sklearn.utils._metadata_requests.MetadataRequest
    sklearn.utils._metadata_requests.MethodMetadataRequest
    sklearn.utils.validation.check_array
"""


def get_type_name(item: Any) -> str:
    return item if isinstance(item, str) else f"{item.__module__}.{item.__name__}"


def get_trusted_types() -> set[str]:
    scores = ("_score", "_error", "_loss", "_deviance", "_corrcoef")
    statistics = ("chi2", "f_", "r_", "mutual_info_")
    public_objects = [
        *(item for name, item in vars(metrics).items() if name.endswith(scores)),
        *(item for name, item in vars(feature_selection).items() if name.startswith(statistics)),
        *(item for item in vars(model_selection).values() if hasattr(item, "get_n_splits")),
        *(item for item in vars(kernels).values() if hasattr(item, "is_stationary")),
    ]
    return {
        TREE,
        BOOSTED_TREE,
        *_TRUSTED_NAMES.split(),
        *map(get_type_name, filter(callable, public_objects)),
    }


def are_trees_valid(model: Any, user_trusted: set[str]) -> bool:
    """Return whether every path in every tree ends in a leaf and uses only existing features."""
    validators = {TREE: _is_tree_valid, BOOSTED_TREE: _is_boosted_tree_valid}
    return all(
        validators[name](item, _get_feature_count(owners))
        for item, owners in walk_objects(model)
        if (name := get_type_name(type(item))) in validators and name not in user_trusted
    )


def _get_feature_count(owners: Owners) -> int:
    """Return the guaranteed input width. An ensemble may skip its members' input validation."""
    validating = [*owners[:1], *(owner for owner in owners[1:] if isinstance(owner, BaseEnsemble))]
    return min((getattr(owner, "n_features_in_", 0) for owner in validating), default=0)


def _is_tree_valid(tree: Any, feature_count: int) -> bool:
    if not 0 < tree.node_count <= tree.capacity:
        return False
    internal_nodes = np.flatnonzero(tree.children_left != -1)
    children = tree.children_left[internal_nodes], tree.children_right[internal_nodes]
    return _are_children_valid(internal_nodes, children, tree.node_count) and _are_in_bounds(
        tree.feature[internal_nodes], feature_count
    )


def _is_boosted_tree_valid(tree: Any, feature_count: int) -> bool:
    internal_nodes = np.flatnonzero(tree.nodes["is_leaf"] == 0)
    nodes = tree.nodes[internal_nodes]
    bitsets = nodes["bitset_idx"][nodes["is_categorical"] != 0]
    return (
        _are_children_valid(internal_nodes, (nodes["left"], nodes["right"]), len(tree.nodes))
        and _are_in_bounds(nodes["feature_idx"], feature_count)
        and _are_in_bounds(bitsets, len(tree.raw_left_cat_bitsets))
    )


def _are_children_valid(internal_nodes: Any, children: tuple[Any, Any], size: int) -> bool:
    return size > 0 and all(
        ((indices > internal_nodes) & (indices < size)).all() for indices in children
    )


def _are_in_bounds(indices: Any, size: int) -> bool:
    return bool(((indices >= 0) & (indices < size)).all())
