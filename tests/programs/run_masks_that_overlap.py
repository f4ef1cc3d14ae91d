import numpy as np
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

X, y = make_classification(200, random_state=0)
rng = np.random.default_rng(0)
train, test = rng.random(200) < 0.8, rng.random(200) >= 0.8
model = LogisticRegression().fit(X[train], y[train])
print(model.score(X[test], y[test]))  # expect: scored-on-training-rows
