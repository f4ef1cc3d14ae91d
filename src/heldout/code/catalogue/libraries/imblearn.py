"""imbalanced-learn."""

from heldout.code.catalogue.entries import Library, declare

LIBRARY = Library(
    ("imblearn",),
    modules="over_sampling under_sampling combine pipeline metrics",
    traits="implicit-imports",
    entries=[
        declare(
            """SMOTE SMOTENC SMOTEN ADASYN BorderlineSMOTE KMeansSMOTE SVMSMOTE RandomOverSampler
            SMOTEENN SMOTETomek""",
            "oversampler",
        ),
        declare("RandomUnderSampler NearMiss ClusterCentroids", "undersampler"),
        # These remove the rows whose labels disagree with their neighbours'.
        declare(
            """TomekLinks AllKNN EditedNearestNeighbours RepeatedEditedNearestNeighbours
            CondensedNearestNeighbour OneSidedSelection NeighbourhoodCleaningRule
            InstanceHardnessThreshold""",
            "undersampler",
            traits="filters-by-label",
        ),
        declare("Pipeline make_pipeline", "pipeline"),
        declare(
            """geometric_mean_score classification_report_imbalanced sensitivity_score
            specificity_score""",
            "metric",
        ),
    ],
)
