import xgboost as xgb
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split

X, y = make_classification(200, 8, flip_y=0.2, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
X_fit, X_valid, y_fit, y_valid = train_test_split(X_train, y_train)
model = xgb.XGBClassifier(early_stopping_rounds=5)
model.fit(X_fit, y_fit, eval_set=[(X_valid, y_valid)])
print(model.score(X_test, y_test))
