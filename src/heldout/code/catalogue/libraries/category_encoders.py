"""category_encoders."""

from heldout.code.catalogue.entries import Library, declare

LIBRARY = Library(
    ("category_encoders",),
    entries=[
        declare(
            """TargetEncoder CatBoostEncoder LeaveOneOutEncoder WOEEncoder MEstimateEncoder
            JamesSteinEncoder GLMMEncoder QuantileEncoder SummaryEncoder""",
            "labels",
        ),
        declare("CountEncoder", "unsupervised"),
        declare(
            """OneHotEncoder OrdinalEncoder BinaryEncoder BaseNEncoder HelmertEncoder SumEncoder
            PolynomialEncoder BackwardDifferenceEncoder GrayEncoder RankHotEncoder""",
            "categories",
        ),
        declare("HashingEncoder", "stateless"),
    ],
)
