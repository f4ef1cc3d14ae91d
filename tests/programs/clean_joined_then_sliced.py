import pandas as pd
from _tables import write_loans_csv
from sklearn.linear_model import LogisticRegression

# lint cannot prove that two temporary files differ.
train, test = pd.read_csv(write_loans_csv(1)), pd.read_csv(write_loans_csv(2))
both = pd.concat([train, test], ignore_index=True)[["income", "age"]]
both["age"] = both["age"].fillna(train["age"].mean())
model = LogisticRegression().fit(both[: len(train)], train["late"])
print(model.score(both[len(train) :], test["late"]))
