import pandas as pd
from _tables import write_loans_csv
from sklearn.linear_model import LogisticRegression

# lint cannot prove that two temporary files differ.
train, test = pd.read_csv(write_loans_csv(1)), pd.read_csv(write_loans_csv(2))
usual = train["age"].median()
train["known"] = 1
test["known"] = 0
both = pd.concat([train, test], ignore_index=True)
both["age"] = both["age"].fillna(usual)
train, test = both[both["known"] == 1], both[both["known"] == 0]
model = LogisticRegression().fit(train[["income", "age"]], train["late"])
print(model.score(test[["income", "age"]], test["late"]))
