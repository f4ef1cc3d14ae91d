from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale


class Experiment:
    def __init__(self, X, y):
        self.X, self.y = X, y
        self.model = LogisticRegression()

    def prepare(self):
        self.X = scale(self.X)  # expect: fit-before-split
        return self

    def score(self):
        X_train, X_test, y_train, y_test = train_test_split(self.X, self.y, random_state=0)
        return self.model.fit(X_train, y_train).score(X_test, y_test)


X, y = make_classification(200, 8, flip_y=0.2, random_state=0)
print(Experiment(X, y).prepare().score())
