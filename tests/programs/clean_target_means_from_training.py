import pandas as pd
from _tables import write_loans_csv
from sklearn.linear_model import LogisticRegression

table = pd.read_csv(write_loans_csv())
train = table.sample(frac=0.75, random_state=0)
test = table.drop(train.index)
rates = train.groupby("town")["late"].mean()
train["town_rate"] = train["town"].map(rates)
test["town_rate"] = test["town"].map(rates)
model = LogisticRegression().fit(train[["income", "town_rate"]], train["late"])
print(model.score(test[["income", "town_rate"]], test["late"]))
