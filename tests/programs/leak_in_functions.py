from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split


def prepare(values):
    return PCA(3).fit_transform(values)  # expect: fit-before-split


def report(model, *, features, labels):
    return model.score(features, labels)


def main():
    X, y = make_classification(200, 8, flip_y=0.2, random_state=0)
    parts = train_test_split(prepare(X), y, random_state=0)
    model = LogisticRegression().fit(parts[0], parts[2])
    print(report(model, features=parts[1], labels=parts[3]))


if __name__ == "__main__":
    main()
