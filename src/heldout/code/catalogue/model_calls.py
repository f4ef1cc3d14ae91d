"""Names by which a call is recognized as training or evaluation, whatever its receiver is.

These lists are wider than the libraries' entries, so that a call which no entry describes is still
reported as not followed.
"""

TRAINING_NAMES = frozenset(
    """fit partial_fit fit_generator train train_on_batch train_model backward manual_backward
    apply_gradients fit_one_cycle fine_tune""".split()  # noqa: SIM905
)
PREPROCESSING_NAMES = frozenset(
    "fit_transform fit_predict fit_resample fit_sample fit_on_texts adapt".split()  # noqa: SIM905
)
EVALUATION_METHODS = frozenset(
    """score evaluate evaluate_generator eval_model test_on_batch predict predict_proba
    predict_log_proba predict_classes predict_generator predict_on_batch decision_function
    staged_predict staged_predict_proba forecast get_forecast get_prediction predict_interval
    predict_quantiles historical_forecasts backtest cross_validation""".split()  # noqa: SIM905
)
EVALUATION_FUNCTIONS = frozenset(
    """cross_val_score cross_val_predict cross_validate cross_validation learning_curve
    validation_curve permutation_test_score LightningCLI compare_models""".split()  # noqa: SIM905
)
# Evaluations only if the receiver is a trainer or the first argument is a model.
TRAINER_METHODS = frozenset({"test", "validate"})
# Keywords with which a training call also scores rows.
VALIDATION_KEYWORDS = frozenset(
    {"eval_set", "validation_data", "validation_split", "evals", "valid_sets", "val_dataloaders"}
)
METRIC_SUFFIXES = ("_score", "_error", "log_loss", "confusion_matrix", "classification_report")
# Calls that put a network in evaluation mode, and methods that run its forward pass.
EVALUATION_MODE_NAMES = frozenset({"eval", "no_grad", "inference_mode"})
FORWARD_METHODS = frozenset({"forward", "generate"})
# Functions that a trainer calls. The trainer's own call accounts for their contents.
TRAINER_CALLBACK_PATTERN = (
    r"(training|validation|test|predict|train|prediction)_(step|epoch)(_end)?|on_\w+|forward|call"
    r"|compute_(metrics|loss)\w*"
)
