import pandas as pd
from _tables import write_demand_csv
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split

table = pd.read_csv(write_demand_csv())
train, test = train_test_split(table, random_state=0)
model = Ridge().fit(train, train["load"])  # expect: target-leak
print(model.score(test, test["load"]))
