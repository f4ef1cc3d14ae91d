import pandas as pd
from _tables import write_loans_csv
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

table = pd.read_csv(write_loans_csv())
train, test = train_test_split(table, random_state=0)
columns = make_column_transformer((StandardScaler(), ["income"]), (OneHotEncoder(), ["town"]))
model = make_pipeline(columns, LogisticRegression()).fit(train, train["late"])
print(model.score(test, test["late"]))
