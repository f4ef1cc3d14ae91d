from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

X, y = make_classification(200, 8, flip_y=0.2, random_state=0)
X_test, X, y_test, y = train_test_split(X, y, random_state=0)
scaler = StandardScaler().fit(X_test)
model = LogisticRegression().fit(scaler.transform(X_test), y_test)
print(model.score(scaler.transform(X), y))
