import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

rng = np.random.default_rng(0)
texts = [" ".join(rng.choice([f"word{n}" for n in range(60)], 12)) for _ in range(120)]
y = rng.integers(0, 2, 120)
X = TfidfVectorizer().fit_transform(texts)  # expect: fit-before-split
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
model = LogisticRegression().fit(X_train, y_train)
print(model.score(X_test, y_test))
