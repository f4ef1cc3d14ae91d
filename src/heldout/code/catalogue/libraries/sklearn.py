"""scikit-learn."""

from typing import Any

from heldout.code.catalogue.conventions import CATEGORY_ENCODERS
from heldout.code.catalogue.entries import Library, When, declare

_CROSS_VALIDATION: dict[str, Any] = {
    "model": "estimator",
    "features": "X",
    "target": "y",
    "groups": "groups",
    "splitter": "cv",
    "metric": "scoring",
    "fit_parameters": "params fit_params",
}
_SHUFFLE = When("shuffle", traits="shuffles")

LIBRARY = Library(
    ("sklearn",),
    modules="""preprocessing impute decomposition feature_extraction feature_extraction.text
        feature_selection manifold kernel_approximation cluster neural_network ensemble neighbors
        random_projection mixture svm covariance linear_model kernel_ridge naive_bayes calibration
        cross_decomposition discriminant_analysis isotonic semi_supervised multioutput pipeline
        model_selection compose metrics utils datasets dummy inspection base""",
    removed="""Imputer RandomizedPCA jaccard_similarity_score plot_confusion_matrix plot_roc_curve
        plot_precision_recall_curve load_boston fetch_mldata""",
    aliases={name: f"sklearn.{name}" for name in ("metrics", "model_selection", "preprocessing")},
    traits="elementwise array-functions implicit-imports",
    entries=[
        declare(
            """MinMaxScaler MaxAbsScaler RobustScaler QuantileTransformer
            PowerTransformer KBinsDiscretizer SplineTransformer KernelCenterer Imputer
            KNNImputer IterativeImputer PCA IncrementalPCA KernelPCA SparsePCA
            MiniBatchSparsePCA RandomizedPCA TruncatedSVD NMF MiniBatchNMF FastICA
            FactorAnalysis DictionaryLearning MiniBatchDictionaryLearning
            LatentDirichletAllocation VarianceThreshold Isomap LocallyLinearEmbedding Nystroem
            FeatureAgglomeration BernoulliRBM RandomTreesEmbedding""",
            "unsupervised",
        ),
        declare(
            "StandardScaler",
            "unsupervised",
            "*, with_mean=True, with_std=True",
            when=[
                When("with_mean", (False,), traits="uncentred"),
                When("with_std", (False,), "stateless", requires="uncentred"),
            ],
        ),
        declare("TSNE MDS SpectralEmbedding", "unsupervised", traits="no-transform"),
        declare(
            "SimpleImputer",
            "unsupervised",
            "*, strategy='mean'",
            when=[When("strategy", ("constant",), "stateless")],
        ),
        declare("CountVectorizer", "unsupervised", when=[When("vocabulary", role="stateless")]),
        # With a given vocabulary, the inverse document frequencies are still fitted.
        declare(
            "TfidfVectorizer",
            "unsupervised",
            "*, use_idf=True",
            when=[
                When("use_idf", (False,), traits="no-weights"),
                When("vocabulary", role="stateless", requires="no-weights"),
            ],
        ),
        declare(
            "TfidfTransformer",
            "unsupervised",
            "*, use_idf=True",
            when=[When("use_idf", (False,), "stateless")],
        ),
        declare(CATEGORY_ENCODERS, "categories"),
        declare(
            """SelectKBest SelectPercentile SelectFpr SelectFdr SelectFwe SelectFromModel
            GenericUnivariateSelect RFE RFECV SequentialFeatureSelector TargetEncoder
            NeighborhoodComponentsAnalysis""",
            "labels",
        ),
        declare(
            """Normalizer Binarizer PolynomialFeatures FeatureHasher HashingVectorizer RBFSampler
            AdditiveChi2Sampler SkewedChi2Sampler GaussianRandomProjection
            SparseRandomProjection""",
            "stateless",
        ),
        declare("FunctionTransformer", "stateless", traits="may-select-columns"),
        declare(
            """KMeans MiniBatchKMeans BisectingKMeans DBSCAN HDBSCAN OPTICS MeanShift Birch
            AgglomerativeClustering SpectralClustering AffinityPropagation GaussianMixture
            BayesianGaussianMixture IsolationForest LocalOutlierFactor OneClassSVM
            EllipticEnvelope NearestNeighbors KernelDensity""",
            "clusterer",
        ),
        declare(
            """LinearRegression LogisticRegression LogisticRegressionCV Ridge RidgeCV Lasso
            LassoCV LassoLars LassoLarsCV LassoLarsIC Lars ElasticNet ElasticNetCV
            BayesianRidge ARDRegression Perceptron SVC SVR LinearSVC LinearSVR NuSVC NuSVR
            KernelRidge GaussianNB MultinomialNB BernoulliNB ComplementNB CategoricalNB
            NearestCentroid PLSRegression LinearDiscriminantAnalysis
            QuadraticDiscriminantAnalysis CalibratedClassifierCV RidgeClassifierCV
            IsotonicRegression LabelPropagation LabelSpreading ClassifierChain
            TunedThresholdClassifierCV""",
            "model",
        ),
        declare("DummyClassifier DummyRegressor", "model", traits="baseline"),
        declare(
            "HistGradientBoostingClassifier HistGradientBoostingRegressor",
            "model",
            methods=[
                declare(
                    "fit",
                    "fit-method",
                    "X, y",
                    features="X",
                    target="y",
                    eval_set="X_val",
                    when=[When("X_val", traits="early-stopping")],
                )
            ],
        ),
        declare("Pipeline make_pipeline", "pipeline"),
        declare(
            "ColumnTransformer make_column_transformer FeatureUnion make_union",
            "pipeline",
            traits="selects-columns",
        ),
        declare(
            "GridSearchCV RandomizedSearchCV HalvingGridSearchCV HalvingRandomSearchCV",
            "search",
            "estimator",
            model="estimator",
            splitter="cv",
            metric="scoring",
        ),
        declare(
            "KFold StratifiedKFold",
            "folds",
            "n_splits=5, *, shuffle=False",
            traits="covers-all-rows",
            when=[_SHUFFLE],
        ),
        declare("LeaveOneOut LeavePOut", "folds"),
        # The user assigns the folds, possibly by group.
        declare("PredefinedSplit", "group-folds"),
        declare("ShuffleSplit StratifiedShuffleSplit", "shuffled-folds"),
        declare(
            "RepeatedKFold RepeatedStratifiedKFold", "shuffled-folds", traits="covers-all-rows"
        ),
        declare(
            "GroupKFold StratifiedGroupKFold",
            "group-folds",
            traits="covers-all-rows",
            when=[_SHUFFLE],
        ),
        declare("GroupShuffleSplit LeaveOneGroupOut LeavePGroupsOut", "group-folds"),
        declare("TimeSeriesSplit", "time-folds", "n_splits=5, *, gap=0", gap="gap"),
        declare(
            "train_test_split",
            "split",
            "*arrays, shuffle=True",
            traits="shuffles",
            test_size="test_size",
            train_size="train_size",
            seed="random_state",
            stratify="stratify",
            when=[When("shuffle", (False,), traits="-shuffles")],
        ),
        declare(
            """cross_val_score cross_validate learning_curve validation_curve
            permutation_test_score""",
            "cross-validate",
            "estimator, X, y",
            legacy="fit_params",
            **_CROSS_VALIDATION,
        ),
        declare(
            "cross_val_predict",
            "cross-predict",
            "estimator, X, y",
            legacy="fit_params scoring",
            **_CROSS_VALIDATION,
        ),
        declare(
            """accuracy_score balanced_accuracy_score f1_score fbeta_score precision_score
            recall_score roc_auc_score average_precision_score log_loss brier_score_loss
            hinge_loss hamming_loss zero_one_loss jaccard_score jaccard_similarity_score
            matthews_corrcoef cohen_kappa_score top_k_accuracy_score confusion_matrix
            multilabel_confusion_matrix classification_report precision_recall_fscore_support
            r2_score explained_variance_score
            max_error mean_squared_error root_mean_squared_error mean_absolute_error
            median_absolute_error mean_absolute_percentage_error mean_squared_log_error
            root_mean_squared_log_error mean_pinball_loss mean_poisson_deviance
            mean_gamma_deviance mean_tweedie_deviance ndcg_score""",
            "metric",
        ),
        declare("from_predictions", "metric"),
        declare(
            "roc_curve precision_recall_curve det_curve", "metric", traits="returns-thresholds"
        ),
        declare(
            "*_BaseScorer",
            "conversion",
            methods=[
                declare(
                    "__call__",
                    "model-metric",
                    "estimator, X, y_true",
                    model="estimator",
                    features="X",
                    target="y_true",
                )
            ],
        ),
        declare(
            "plot_confusion_matrix plot_roc_curve plot_precision_recall_curve from_estimator",
            "model-metric",
            "estimator, X, y",
            model="estimator",
            features="X",
            target="y",
        ),
        declare(
            """DecisionBoundaryDisplay.from_estimator PartialDependenceDisplay.from_estimator
            PredictionErrorDisplay.from_estimator LearningCurveDisplay.from_estimator
            ValidationCurveDisplay.from_estimator""",
            "model-display",
            "estimator",
            model="estimator",
        ),
        declare("PredictionErrorDisplay.from_predictions", "display"),
        declare(
            "scale minmax_scale maxabs_scale robust_scale quantile_transform power_transform",
            "fit-transform",
            "X",
            features="X",
        ),
        declare(
            "normalize",
            "conversion",
            "X, norm='l2', *, axis=1",
            features="X",
            when=[When("axis", (0,), "fit-transform")],
        ),
        declare(
            """f_classif f_regression r_regression chi2 mutual_info_classif
            mutual_info_regression""",
            "label-statistic",
            "X, y",
            features="X",
            target="y",
        ),
        declare(
            "permutation_importance", "label-statistic", "estimator, X, y", features="X", target="y"
        ),
        declare("shuffle", "shuffle", "*arrays"),
        declare("resample", "resample", "*arrays, replace=True", replace="replace"),
        declare("clone", "conversion", "estimator", features="estimator", traits="resets-fit"),
        declare(
            """load_iris load_digits load_wine load_breast_cancer load_diabetes load_boston
            load_linnerud load_files load_svmlight_file fetch_openml fetch_california_housing
            fetch_20newsgroups fetch_20newsgroups_vectorized fetch_covtype fetch_lfw_people
            fetch_olivetti_faces fetch_kddcup99 fetch_mldata""",
            "source",
            traits="example",
            part="subset",
            legacy="return_X_y subset",
            when=[When("return_X_y", (True,), traits="returns-target")],
        ),
        declare(
            """make_classification make_regression make_blobs make_moons make_circles
            make_friedman1 make_hastie_10_2 make_gaussian_quantiles
            make_multilabel_classification""",
            "source",
            traits="example returns-target",
        ),
    ],
)
