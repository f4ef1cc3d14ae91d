from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

X, y = make_classification(200, 8, flip_y=0.2, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
X_fit, X_valid, y_fit, y_valid = train_test_split(X_train, y_train, random_state=0)
best, best_model = 0, None
for k in (1, 5, 9):
    model = KNeighborsClassifier(k).fit(X_fit, y_fit)
    score = model.score(X_valid, y_valid)
    if score > best:
        best, best_model = score, model
print(best_model.score(X_test, y_test))
