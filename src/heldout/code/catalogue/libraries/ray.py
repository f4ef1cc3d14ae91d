"""Ray Tune, whose objectives report their scores instead of returning them."""

from heldout.code.catalogue.entries import Library, declare

LIBRARY = Library(
    ("ray",),
    modules="tune",
    entries=[
        declare("tune.run", "optimizer", "run_or_experiment", objective="run_or_experiment"),
        declare(
            "Tuner",
            "study",
            "trainable=None",
            objective="trainable",
            methods=[declare("fit", "optimize-method")],
        ),
        declare("with_parameters", "partial", "trainable", function="trainable"),
        declare(
            "with_resources",
            "partial",
            "trainable, resources",
            function="trainable",
            traits="ignores-arguments",
        ),
        declare("tune.report train.report session.report", "display"),
    ],
)
