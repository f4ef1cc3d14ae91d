from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neighbors import KNeighborsClassifier

X, y = make_classification(200, 8, flip_y=0.2, random_state=0)
search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [3, 9]}, cv=3)
search.fit(X, y)  # expect: tuned-on-test
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
model = KNeighborsClassifier(**search.best_params_).fit(X_train, y_train)
print(model.score(X_test, y_test))
