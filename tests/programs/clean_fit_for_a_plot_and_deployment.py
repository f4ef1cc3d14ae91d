from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

X, y = make_classification(200, 8, flip_y=0.2, random_state=0)
print(PCA(2).fit_transform(X)[:2])
X = PolynomialFeatures(2).fit_transform(X)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
model = LogisticRegression().fit(X_train, y_train)
print(model.score(X_test, y_test))
deployed = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
