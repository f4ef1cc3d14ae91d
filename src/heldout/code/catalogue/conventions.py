"""Names that mean the same in every library, for classes and methods that have no other entry."""

from heldout.code.catalogue.entries import When, declare

CATEGORY_ENCODERS = """LabelEncoder OneHotEncoder OrdinalEncoder LabelBinarizer MultiLabelBinarizer
    DictVectorizer MissingIndicator"""

EARLY_STOPPING = When(
    "early_stopping_rounds early_stopping_round od_wait use_best_model", traits="early-stopping"
)
_FEATURES = "X x data dataset raw_documents texts generator X_train x_train"
_TARGET = "y Y label labels y_train"

ENTRIES = [
    declare(CATEGORY_ENCODERS, "categories"),
    declare(
        "model_selection.train_test_split",
        "split",
        "*arrays, shuffle=True",
        traits="shuffles",
        test_size="test_size",
        train_size="train_size",
        seed="random_state",
        when=[When("shuffle", (False,), traits="-shuffles")],
    ),
    declare("*SMOTE* *ADASYN* *OverSampl* *Oversampl*", "oversampler"),
    declare("*Classifier *Regressor", "model", when=[EARLY_STOPPING]),
]

METHODS = [
    declare(
        "fit partial_fit fit_generator fit_on_texts adapt",
        "fit-method",
        "X, y=None",
        features=_FEATURES,
        target=_TARGET,
        groups="groups",
        eval_set="eval_set validation_data evals valid_sets",
        validation_fraction="validation_split",
        callbacks="callbacks",
        when=[EARLY_STOPPING],
    ),
    *(
        declare(names, role, "X, y=None", features=_FEATURES, target=_TARGET, traits=traits)
        for names, role, traits in (
            ("fit_transform", "fit-transform-method", ""),
            ("fit_predict", "fit-transform-method", "predicts"),
            ("fit_resample fit_sample", "resample-method", ""),
            ("score evaluate evaluate_generator", "score-method", ""),
        )
    ),
    declare(
        "transform texts_to_sequences texts_to_matrix", "transform-method", "X", features=_FEATURES
    ),
    declare(
        """predict predict_proba predict_log_proba decision_function predict_classes
        predict_generator staged_predict staged_predict_proba""",
        "predict-method",
        "X",
        features=_FEATURES,
    ),
    declare("forecast get_forecast", "forecast-method"),
    declare("optimize", "optimize-method", "func", objective="func"),
    declare("split", "split-method", "X, y=None, groups=None", features="X y", groups="groups"),
]
