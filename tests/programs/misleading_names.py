from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MinMaxScaler

a, b = make_classification(200, 8, flip_y=0.2, random_state=0)
X_train = MinMaxScaler().fit_transform(a)  # expect: fit-before-split
p, q, r, s = train_test_split(X_train, b, random_state=0)
print(accuracy_score(s, LogisticRegression().fit(p, r).predict(q)))
