import numpy as np
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_score

X, y = make_classification(200, 8, flip_y=0.2, random_state=0)
shops = np.arange(200) // 10
print(cross_val_score(LogisticRegression(), X, y, groups=shops, cv=GroupKFold(3)))
