import pandas as pd
from _tables import write_loans_csv
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

table = pd.read_csv(write_loans_csv())
pipeline = make_pipeline(SMOTE(random_state=0), LogisticRegression())
print(cross_val_score(pipeline, table[["income", "debt"]], table["late"], cv=3))
