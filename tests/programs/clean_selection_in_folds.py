import numpy as np
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import Pipeline

rng = np.random.default_rng(0)
X = rng.standard_normal((100, 5000))
y = rng.integers(0, 2, 100)
pipeline = Pipeline([("select", SelectKBest(f_classif, k=20)), ("model", LogisticRegression())])
print(cross_val_score(pipeline, X, y, cv=5).mean())
