import pandas as pd
from _tables import write_demand_csv
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit, cross_val_score

table = pd.read_csv(write_demand_csv())
table["next_heat"] = table["heat"].shift(-1)  # expect: look-ahead
table = table.dropna()
X, y = table.drop(columns="load"), table["load"]
print(cross_val_score(Ridge(), X, y, cv=TimeSeriesSplit(3)))
