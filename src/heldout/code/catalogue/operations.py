"""How library calls move rows and columns. Only runtime tracing needs these tables."""

import sys

from heldout.code import catalogue
from heldout.code.catalogue import parse_names

ESTIMATOR_METHOD_ROLES = parse_names(
    "fit-method fit-transform-method resample-method transform-method predict-method score-method"
)
ESTIMATOR_METHODS = catalogue.get_method_names(*ESTIMATOR_METHOD_ROLES)
FITTING_METHODS = catalogue.get_method_names("fit-method", "resample-method")
INCREMENTAL_METHODS = parse_names("partial_fit train_on_batch")
# Instance attributes that hold a dict of the constructor's arguments.
PARAMETER_ATTRIBUTES = ("_init_params", "kwargs")
# Attributes of a checkpoint callback that hold the path of a saved model.
CHECKPOINT_PATH_ATTRIBUTES = ("filepath", "best_model_path", "last_model_path")
MODEL_SAVE_METHODS = parse_names("save save_weights save_model save_pretrained save_checkpoint")
MODEL_LOAD_CALLS = parse_names("load_model load_weights load_from_checkpoint from_pretrained")
WEIGHT_GETTERS = parse_names("state_dict get_weights")
WEIGHT_SETTERS = parse_names("load_state_dict set_weights")
CHECKPOINT_CALLS = MODEL_SAVE_METHODS | MODEL_LOAD_CALLS | WEIGHT_GETTERS | WEIGHT_SETTERS
# The modules that fetch a loader's batches, and the hooks that a trainer calls for each batch.
BATCH_MODULES = ("torch.utils.data._utils",)
STEP_HOOKS = ("training_step", "validation_step", "test_step", "predict_step")
# A block that calls one of these stays traced, even after many passes without data.
MODELLING_NAMES = ESTIMATOR_METHODS | catalogue.get_names(
    "split", "cross-validate", "cross-predict", "metric"
)

TABLE_PACKAGES = parse_names("numpy pandas polars scipy pyarrow torch tensorflow jax jaxlib")
FRAME_PACKAGES = parse_names("numpy pandas polars")
CONTAINER_PACKAGES = TABLE_PACKAGES - {"scipy", "tensorflow"} | {"builtins"}
ESTIMATOR_PACKAGES = parse_names("sklearn")
DISPLAY_PACKAGES = parse_names("matplotlib seaborn plotly logging")
# Packages whose functions preserve row order, apart from the calls listed below.
ORDER_PRESERVING_PACKAGES = TABLE_PACKAGES | {
    "builtins",
    "_operator",
    "copy",
    "narwhals",
    "statsmodels",
}
ORDER_PRESERVING_PACKAGES |= catalogue.LIBRARIES_BY_PACKAGE.keys() - sys.stdlib_module_names
WORKER_PACKAGES = parse_names("joblib multiprocessing concurrent dask distributed ray")

# Calls that return a subset of the input rows, unchanged.
CLEANING_CALLS = parse_names("dropna drop_nulls drop_nans drop_duplicates unique explode")
SORT_CALLS = parse_names("sort sorted sort_values sort_index sort_by")
SAMPLING_CALLS = parse_names("sample shuffle permutation choice")
ROW_SELECTION_CALLS = (CLEANING_CALLS | SORT_CALLS | SAMPLING_CALLS) | parse_names(
    """filter remove query drop head tail limit slice take gather gather_every reindex reverse
    reversed flip flipud roll nlargest nsmallest top_k bottom_k get_group truncate xs first last
    between_time delete compress repeat tile partition_by split array_split vsplit"""
)
MERGE_CALLS = parse_names("merge merge_asof merge_ordered join join_asof")
STACK_CALLS = parse_names("vstack extend append concat_tables")
GROUP_BY_CALLS = parse_names("groupby group_by group_by_dynamic resample")
CONSTRUCTORS = parse_names("array asarray stack DataFrame Series tensor")
# Calls that make one row of each item of a list.
SAMPLE_CONSTRUCTORS = CONSTRUCTORS - {"Series"} | parse_names("vstack as_tensor FloatTensor Tensor")
TRANSPOSES = parse_names("T transpose")
COLUMN_WRITERS = parse_names("assign insert with_columns select")
# Calls whose result does not depend on the input values.
METADATA_CALLS = parse_names(
    """shape size ndim dtype dtypes columns index name names schema height width len range zeros
    ones empty eye identity arange zeros_like ones_like empty_like default_rng RandomState"""
)
# Statistics of several columns jointly; the others are computed per column.
JOINT_STATISTICS = catalogue.CORRELATIONS | parse_names(
    "cov lstsq polyfit svd pivot_table crosstab bincount"
)
STATISTICS = catalogue.STATISTICS | JOINT_STATISTICS | parse_names("norm histogram Counter")
# Statistics only within a group-by; on a whole table they return its size.
GROUP_STATISTICS = parse_names("count size nunique")
# Statistics that give a value for each row.
RANKINGS = parse_names("rank rankdata winsorize boxcox yeojohnson cut")
# Filters that combine each value with its neighbours on both sides.
SMOOTHERS = catalogue.CENTRED_FILTERS | parse_names("filtfilt sosfiltfilt gradient")
VALUE_INDEPENDENT_CALLS = parse_names("cumcount ngroup isna isnull notna notnull count")
# Calls that return only the distinct values or positions.
DISTINCT_VALUE_CALLS = parse_names("unique factorize categories keys ix_")
# Calls whose integer or string argument is an operand, not a size or a key.
SCALAR_OPERAND_CALLS = parse_names(
    """fillna fill_null fill_nan nan_to_num replace where mask clip minimum maximum apply map
    transform assign lit then otherwise sub div divide subtract float int round abs sqrt log"""
)
MATRIX_PRODUCTS = parse_names("matmul dot")
ARGMAX_CALLS = parse_names("argmax argmin idxmax idxmin arg_max arg_min nanargmax nanargmin index")
COMPARISONS = parse_names("lt le gt ge")

# Array columns are reported as X[:, 0], X[:, 1] and so on.
UNNAMED_COLUMN_PREFIX = "X[:, "
