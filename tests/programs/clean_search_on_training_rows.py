from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

X, y = make_classification(200, 8, flip_y=0.2, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier())
search = GridSearchCV(pipeline, {"kneighborsclassifier__n_neighbors": [3, 9]}, cv=3)
print(search.fit(X_train, y_train).best_estimator_.score(X_test, y_test))
