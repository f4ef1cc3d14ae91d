import json

from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

settings = json.loads('{"scale_until": 180, "train_until": 150}')
X, y = make_classification(200, random_state=0)
scaler = StandardScaler().fit(X[: settings["scale_until"]])  # expect: fit-before-split
X, cut = scaler.transform(X), settings["train_until"]
print(LogisticRegression().fit(X[:cut], y[:cut]).score(X[cut:], y[cut:]))
