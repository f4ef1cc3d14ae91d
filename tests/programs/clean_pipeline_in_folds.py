import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

rng = np.random.default_rng(3)
X = rng.standard_normal((200, 6))
X[rng.random(X.shape) < 0.1] = np.nan
y = np.where(np.isnan(X[:, 0]), rng.integers(0, 2, 200), X[:, 0] > 0)
pipeline = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression())
print(cross_val_score(pipeline, X, y, cv=5))
