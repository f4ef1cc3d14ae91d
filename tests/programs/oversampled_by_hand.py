import pandas as pd
from _tables import write_loans_csv
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.utils import resample

table = pd.read_csv(write_loans_csv())
rare, common = table[table.late == 1], table[table.late == 0]
more = resample(rare, n_samples=len(common), random_state=0)  # expect: resample-before-split
table = pd.concat([common, more])
X, y = table[["income", "debt"]], table["late"]
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
model = LogisticRegression().fit(X_train, y_train)
print(model.score(X_test, y_test))
