"""Spark SQL and Spark ML, whose steps read and write named columns of one table."""

from heldout.code.catalogue.entries import Library, declare

_FIT = declare("fit", "fit-method", "dataset", features="dataset")
_SETTERS = declare(
    """setInputCol setInputCols setOutputCol setOutputCols setFeaturesCol setLabelCol
    setPredictionCol setHandleInvalid setStages setEstimator setEvaluator setEstimatorParamMaps
    setNumFolds setMetricName setMaxIter setRegParam setSeed setK setParams""",
    "identity-method",
    traits="sets-parameter",
)
_STEP_METHODS = [
    _FIT,
    _SETTERS,
    declare("transform", "transform-method", "dataset", features="dataset"),
]
_MODEL_METHODS = [
    _FIT,
    _SETTERS,
    declare("transform", "predict-method", "dataset", features="dataset"),
    declare("evaluate", "score-method", "dataset", features="dataset"),
]
_STEPS = {
    "stateless": """VectorAssembler Tokenizer RegexTokenizer StopWordsRemover HashingTF
        NGram Normalizer Bucketizer Binarizer PolynomialExpansion IndexToString FeatureHasher
        VectorSlicer Interaction SQLTransformer""",
    "categories": "StringIndexer OneHotEncoder OneHotEncoderEstimator VectorIndexer RFormula",
    "unsupervised": """StandardScaler MinMaxScaler MaxAbsScaler RobustScaler Imputer PCA IDF
        CountVectorizer Word2Vec QuantileDiscretizer VarianceThresholdSelector""",
    "labels": "ChiSqSelector UnivariateFeatureSelector TargetEncoder",
}

LIBRARY = Library(
    ("pyspark",),
    modules="""ml ml.feature ml.classification ml.regression ml.clustering ml.recommendation
        ml.evaluation ml.tuning sql mllib.classification mllib.recommendation""",
    removed="OneHotEncoderEstimator",
    traits="elementwise",
    entries=[
        *(
            declare(
                names,
                role,
                traits="named-columns",
                input_columns="inputCol inputCols",
                output_columns="outputCol outputCols",
                legacy="inputCol inputCols outputCol outputCols",
                methods=_STEP_METHODS,
            )
            for role, names in _STEPS.items()
        ),
        declare("KMeans BisectingKMeans GaussianMixture LDA", "clusterer", methods=_MODEL_METHODS),
        declare(
            """LogisticRegression LinearSVC NaiveBayes OneVsRest LinearRegression IsotonicRegression
            GeneralizedLinearRegression AFTSurvivalRegression *Classifier *Regressor""",
            "model",
            "*, featuresCol='features', labelCol='label'",
            traits="named-columns",
            input_columns="featuresCol",
            target_column="labelCol",
            methods=_MODEL_METHODS,
        ),
        declare("ALS", "model", traits="selects-columns", methods=_MODEL_METHODS),
        declare("Pipeline", "pipeline", methods=_STEP_METHODS),
        declare(
            "CrossValidator TrainValidationSplit",
            "search",
            traits="shuffles",
            model="estimator",
            methods=_MODEL_METHODS,
        ),
        declare(
            "*Evaluator", "evaluator", methods=[declare("evaluate", "metric", "dataset"), _SETTERS]
        ),
        declare(
            """*WithSGD.train *WithLBFGS.train NaiveBayes.train ALS.train *.trainClassifier
            *.trainRegressor""",
            "train",
            "data, /",
            traits="selects-columns",
            features="data",
        ),
        declare("pyspark.mllib.evaluation.*", "metric"),
        declare("functions.col", "column-expression", "col", column="col"),
        declare(
            """functions.avg functions.mean functions.sum functions.min functions.max
            functions.stddev""",
            "statistic-expression",
            "col",
            column="col",
        ),
        declare(
            "functions.lag", "shift-expression", "col, offset=1", column="col", periods="offset"
        ),
        declare(
            "functions.lead",
            "shift-expression",
            "col, offset=1",
            traits="looks-ahead",
            column="col",
            periods="offset",
        ),
        declare("Window.partitionBy Window.orderBy Window.rowsBetween", "window-frame"),
        declare("ParamGridBuilder", "display"),
    ],
    table_methods=[
        # The methods of `spark.read`.
        declare(
            "csv parquet json orc load table", "source", "path, /", traits="reader", path="path"
        ),
        declare(
            "randomSplit",
            "weighted-split",
            "weights, seed=None",
            traits="shuffles",
            weights="weights",
            seed="seed",
        ),
        declare("withColumn", "column-assignment", "colName, col", column="colName", value="col"),
        declare("union unionAll unionByName", "stack", "other", other="other"),
        declare("subtract exceptAll", "difference", "other", other="other"),
        declare(
            "cache persist repartition coalesce toPandas distinct dropDuplicates", "conversion"
        ),
        declare("show printSchema createOrReplaceTempView", "display"),
    ],
)
