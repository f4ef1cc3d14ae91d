import pandas as pd
from _tables import write_loans_csv
from sklearn.linear_model import LogisticRegression

# lint cannot prove that two temporary files differ.
train, test = pd.read_csv(write_loans_csv(1)), pd.read_csv(write_loans_csv(2))
for part in (train, test):
    part["age"] = part["age"].fillna(part["age"].mean())  # expect: refit-on-test
model = LogisticRegression().fit(train[["income", "age"]], train["late"])
print(model.predict(test[["income", "age"]]).sum())
