import pandas as pd
from _tables import write_demand_csv
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split

table = pd.read_csv(write_demand_csv())
table["load_per_degree"] = table["load"] / table["heat"]
X, y = table.drop(columns="load"), table["load"]
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
model = Ridge().fit(X_train, y_train)  # expect: target-leak
print(model.score(X_test, y_test))
