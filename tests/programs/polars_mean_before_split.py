import polars as pl
from _tables import write_loans_csv
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

table = pl.read_csv(write_loans_csv())
usual = pl.col("age").mean()  # expect: fit-before-split
table = table.with_columns(pl.col("age").fill_null(usual))
X, y = table.select("income", "age").to_numpy(), table["late"].to_numpy()
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
model = LogisticRegression().fit(X_train, y_train)
print(model.score(X_test, y_test))
