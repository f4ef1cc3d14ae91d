import numpy as np
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

rng = np.random.default_rng(0)
X = rng.standard_normal((100, 5000))
y = rng.integers(0, 2, 100)
best = SelectKBest(f_classif, k=20).fit_transform(X, y)  # expect: labels-before-split
print(cross_val_score(LogisticRegression(), best, y, cv=5).mean())
