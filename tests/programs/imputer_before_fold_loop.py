import pandas as pd
from _tables import write_loans_csv
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

table = pd.read_csv(write_loans_csv())
X = SimpleImputer().fit_transform(table[["income", "age"]])  # expect: fit-before-split
y = table["late"].to_numpy()
for fitted, held in KFold(3).split(X):
    model = LogisticRegression().fit(X[fitted], y[fitted])
    print(model.score(X[held], y[held]))
