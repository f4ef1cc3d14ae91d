import numpy as np
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

X, y = make_classification(200, 8, flip_y=0.2, random_state=0)
X = X / np.abs(X).max(axis=0)  # expect: fit-before-split
order = np.random.default_rng(0).permutation(len(X))
fitted, held = order[:150], order[150:]
model = LogisticRegression().fit(X[fitted], y[fitted])
print(model.score(X[held], y[held]))
