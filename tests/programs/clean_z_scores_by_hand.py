from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

X, y = make_classification(200, 8, flip_y=0.2, random_state=0)
cut = int(0.75 * len(X))
early, later = X[:cut], X[cut:]
centre, spread = early.mean(axis=0), early.std(axis=0)
model = LogisticRegression().fit((early - centre) / spread, y[:cut])
print(model.score((later - centre) / spread, y[cut:]))
