"""What library calls do to rows, for `lint` and `run`. A new library is one file in `libraries`."""

from collections.abc import Iterable

from heldout.code.catalogue.binding import UNKNOWN as UNKNOWN
from heldout.code.catalogue.binding import BoundArguments as BoundArguments
from heldout.code.catalogue.entries import CatalogueEntry as CatalogueEntry
from heldout.code.catalogue.entries import Role as Role
from heldout.code.catalogue.entries import When as When
from heldout.code.catalogue.entries import parse_names as parse_names
from heldout.code.catalogue.registry import CONVENTIONAL_ALIASES as CONVENTIONAL_ALIASES
from heldout.code.catalogue.registry import LIBRARIES_BY_PACKAGE as LIBRARIES_BY_PACKAGE
from heldout.code.catalogue.registry import get_method_names as get_method_names
from heldout.code.catalogue.registry import get_names as get_names
from heldout.code.catalogue.registry import get_packages as get_packages
from heldout.code.catalogue.registry import get_user_entries as get_user_entries
from heldout.code.catalogue.registry import lookup_entry as lookup_entry
from heldout.code.catalogue.registry import lookup_method as lookup_method
from heldout.code.catalogue.registry import lookup_table_method as lookup_table_method
from heldout.code.catalogue.registry import lookup_user_entry as lookup_user_entry
from heldout.code.catalogue.registry import use_entries as use_entries

METRIC_SUFFIXES = ("score", "error", "accuracy", "auc", "confusion_matrix", "roc", "roc_curve")
# Steps that cannot be applied to new rows.
WITHOUT_TRANSFORM = get_names(trait="no-transform")
# Baseline models, which are scored for comparison and never selected.
BASELINES = get_names(trait="baseline")
WEIGHT_RESET_METHODS = parse_names(
    "load_weights set_weights load_state_dict reset_parameters reset_weights apply"
)
NO_GRAD_CONTEXTS = parse_names("no_grad inference_mode")
MODEL_SAVERS = ("joblib.dump", "pickle.dump", "skops.io.dump", "heldout.save")
MODEL_LOADERS = ("joblib.load", "pickle.load", "skops.io.load", "heldout.load", ".load_model")
# Functions that read one image or audio file, which is one row of a data set.
SINGLE_ROW_READERS = parse_names("imread load_img img_to_array dcmread read_file load open")
# Functions that return an augmented version of one image.
AUGMENTERS = parse_names(
    """flip fliplr flipud hflip vflip mirror flip_left_right flip_up_down rot90 rotate warpAffine
    random_transform random_noise random_rotation random_shift random_zoom"""
)

# Estimator methods.
FIT_METHODS = get_method_names("fit-method")
FIT_TRANSFORM_METHODS = get_method_names("fit-transform-method")
RESAMPLE_METHODS = get_method_names("resample-method")
TRANSFORM_METHODS = get_method_names("transform-method")
PREDICT_METHODS = get_method_names("predict-method")
SCORE_METHODS = get_method_names("score-method")

# Methods of tables and arrays, and NumPy's functions of the same names.
CORRELATIONS = parse_names("corr corrwith corrcoef pearsonr spearmanr kendalltau pointbiserialr")
STATISTICS = CORRELATIONS | parse_names(
    """mean median mode std var min max sum quantile percentile nanmean nanmedian nanstd nanvar
    nanmin nanmax nansum nanpercentile nanquantile amin amax ptp average value_counts describe cov
    boxcox_normmax skew kurt mad sem agg aggregate"""
)
# For each module whose star import gives statistics, the package that defines them.
STAR_IMPORTED_STATISTICS = {"numpy": "numpy", "pylab": "numpy"}
CENTRED_FILTERS = parse_names("savgol_filter gaussian_filter1d uniform_filter1d medfilt")
BACKWARD_FILLS = frozenset({"bfill", "backfill", "backward", "backward_fill"})

SPLITTER_ROLES: frozenset[Role] = frozenset(
    {"folds", "shuffled-folds", "group-folds", "time-folds"}
)
_ROLE_PRECEDENCE: tuple[Role, ...] = (
    "search",
    "model",
    "labels",
    "clusterer",
    "unsupervised",
    "categories",
)


def get_pipeline_entry(steps: Iterable[CatalogueEntry]) -> CatalogueEntry:
    """Return the entry of the step whose role comes first in `_ROLE_PRECEDENCE`."""
    by_role = {step.role: step for step in steps}
    candidates = (by_role[role] for role in _ROLE_PRECEDENCE if role in by_role)
    return next(candidates, CatalogueEntry("Pipeline", "stateless"))
