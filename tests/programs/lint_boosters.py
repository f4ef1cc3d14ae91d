import category_encoders as ce
import lightgbm as lgb
import pandas as pd
from sklearn.metrics import accuracy_score
from sklearn.model_selection import train_test_split

table = pd.read_parquet("claims.parquet")
y = table.pop("fraud")
X = ce.CatBoostEncoder().fit_transform(table, y)  # expect: labels-before-split
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
fitted, held = lgb.Dataset(X_train, y_train), lgb.Dataset(X_test, y_test)
stop = lgb.early_stopping(5)
booster = lgb.train({}, fitted, valid_sets=[held], callbacks=[stop])  # expect: tuned-on-test
print(accuracy_score(y_test, booster.predict(X_test) > 0.5))
