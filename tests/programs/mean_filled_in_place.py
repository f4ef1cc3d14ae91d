import pandas as pd
from _tables import write_loans_csv
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

table = pd.read_csv(write_loans_csv())
for column in ["age", "debt"]:
    table.fillna({column: table[column].median()}, inplace=True)  # expect: fit-before-split
X, y = table.drop(columns=["late", "town"]), table.late
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
model = LogisticRegression().fit(X_train, y_train)
print(model.score(X_test, y_test))
