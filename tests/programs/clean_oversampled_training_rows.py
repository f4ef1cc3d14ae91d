import pandas as pd
from _tables import write_loans_csv
from imblearn.over_sampling import RandomOverSampler
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

table = pd.read_csv(write_loans_csv())
X, y = table[["income", "debt"]], table["late"]
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
X_train, y_train = RandomOverSampler(random_state=0).fit_resample(X_train, y_train)
model = LogisticRegression().fit(X_train, y_train)
print(model.score(X_test, y_test))
