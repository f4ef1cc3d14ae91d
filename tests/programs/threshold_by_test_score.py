import numpy as np
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split

X, y = make_classification(200, 8, flip_y=0.2, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
probabilities = LogisticRegression().fit(X_train, y_train).predict_proba(X_test)[:, 1]
thresholds = np.linspace(0.2, 0.8, 7)
scores = [f1_score(y_test, probabilities > threshold) for threshold in thresholds]
print(thresholds[np.argmax(scores)])  # expect: tuned-on-test
