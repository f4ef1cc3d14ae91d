import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

rng = np.random.default_rng(3)
spend = np.concatenate([rng.normal(200, 40, 90), rng.normal(900, 100, 10)]).reshape(-1, 1)
y = rng.integers(0, 2, 100)
scaler = StandardScaler()
X = scaler.fit_transform(spend)  # expect: fit-before-split
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
model = LogisticRegression().fit(X_train, y_train)
print(model.score(X_test, y_test))
