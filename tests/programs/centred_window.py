import pandas as pd
from _tables import write_demand_csv
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_absolute_error

table = pd.read_csv(write_demand_csv())
table["around"] = table["heat"].rolling(5, center=True).mean()  # expect: look-ahead
table = table.dropna()
train, test = table.iloc[:180], table.iloc[180:]
model = Ridge().fit(train[["around"]], train["load"])
print(mean_absolute_error(test["load"], model.predict(test[["around"]])))
