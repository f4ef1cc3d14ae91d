from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score

X, y = make_classification(200, 8, flip_y=0.2, random_state=0)
model = LogisticRegression().fit(X, y)
print(accuracy_score(y, model.predict(X)))  # expect: scored-on-training-rows
