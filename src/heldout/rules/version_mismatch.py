from heldout.rules import Rule

VERSION_MISMATCH = Rule(
    id="version-mismatch",
    title="The model was saved under other library versions",
    commands=("check",),
    meaning=(
        "A saved model holds the fitted parameters, without the code that uses them. Under another "
        "version of a library it may fail to load, or load and predict differently. `heldout.save` "
        "records the versions, and `heldout check` compares them with those installed. Install the "
        "recorded versions, or refit."
    ),
    setup="""
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from unittest import mock
import heldout

X, y = make_classification(n_samples=300, flip_y=0.2, random_state=0)
model = LogisticRegression().fit(X, y)
""",
    wrong="""
with mock.patch("sklearn.__version__", "1.2.0"):  # stands for an older machine
    heldout.save(model, "model.heldout")
print(heldout.check("model.heldout"))
""",
    right="""
heldout.save(model, "model.heldout")
print(heldout.check("model.heldout"))
""",
    bias=(
        "Usually none, but silent when there is some. A changed default or internal layout can "
        "alter predictions without an error, and the validation score then describes another "
        "model."
    ),
    lesson="soundness",
)
