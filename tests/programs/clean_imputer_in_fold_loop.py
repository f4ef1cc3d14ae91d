import numpy as np
import pandas as pd
from _tables import write_loans_csv
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score
from sklearn.model_selection import KFold

table = pd.read_csv(write_loans_csv())
X, y = table[["income", "age"]], table["late"]
out_of_fold = np.zeros(len(X))
for number, (fitted, held) in enumerate(KFold(3).split(X)):
    imputer = SimpleImputer()
    model = LogisticRegression().fit(imputer.fit_transform(X.iloc[fitted]), y.iloc[fitted])
    out_of_fold[held] = model.predict(imputer.transform(X.iloc[held]))
    print(number, accuracy_score(y.iloc[held], out_of_fold[held]))
