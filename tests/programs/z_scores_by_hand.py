import numpy as np
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

X, y = make_classification(200, 8, flip_y=0.2, random_state=0)
centre = X.mean(axis=0)  # expect: fit-before-split
spread = np.std(X, axis=0)  # expect: fit-before-split
X = (X - centre) / spread
model = LogisticRegression().fit(X[:150], y[:150])
print(np.mean(model.predict(X[150:]) == y[150:]))
