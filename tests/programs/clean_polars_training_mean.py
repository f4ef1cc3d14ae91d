import polars as pl
from _tables import write_loans_csv
from sklearn.linear_model import LogisticRegression

table = pl.read_csv(write_loans_csv())
train, test = table.head(180), table.tail(60)  # lint cannot prove that these are disjoint
usual = train["age"].mean()
train = train.with_columns(pl.col("age").fill_null(usual))
test = test.with_columns(pl.col("age").fill_null(usual))
model = LogisticRegression().fit(train.select("income", "age"), train["late"])
print(model.score(test.select("income", "age"), test["late"]))
