"""Short programs whose leaks can be decided only from runtime values.

`#! rule` marks a line with an expected finding, and `#= rule` a finding expected in the prelude.
"""

import re

import pytest

PRELUDE = """
import collections, copy, functools, os, pickle, random, statistics, scipy.signal, scipy.stats
import numpy as np, pandas as pd, polars as pl, polars.selectors as cs
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, get_scorer, mean_squared_error
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
rng = np.random.default_rng(0)
X = rng.normal(size=(200, 4))
y = (X[:, 0] + rng.normal(size=200) > 0).astype(int)
df = pd.DataFrame(X, columns=list("abcd")).assign(city=rng.choice(list("uvwxyz"), 200), y=y)
df.to_csv("data.csv", index=False)
df, table = pd.read_csv("data.csv"), pl.read_csv("data.csv")
def evaluate(X, y):
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    return LogisticRegression().fit(X_train, y_train).score(X_test, y_test)
def compare(train, test, columns=("a", "b")):
    model = LogisticRegression().fit(train[list(columns)], train["y"])
    return model.score(test[list(columns)], test["y"])
"""

PROGRAMS = """
X -= X.mean(axis=0)  #! fit-before-split
evaluate(X, y)

for j in range(4):
    X[:, j] = X[:, j] / np.std(X[:, j])  #! fit-before-split
evaluate(X, y)

X = (X - X.mean(axis=1, keepdims=True)) / np.linalg.norm(X, axis=1)[:, None]
evaluate(X, np.eye(y.max() + 1)[y][:, 1])

_, _, axes = np.linalg.svd(X, full_matrices=False)  #! fit-before-split
evaluate(X @ axes[:2].T, y)

strength = np.abs(X.T @ (y - 0.5))  #! labels-before-split
evaluate(X[:, np.argsort(strength)[-2:]], y)

strength = [abs(np.corrcoef(X[:, j], y)[0, 1]) for j in range(4)]  #! labels-before-split
evaluate(X[:, np.argsort(strength)[-2:]], y)

best = df.drop(columns="city").corr()["y"].abs().drop("y").nlargest(2).index  #! labels-before-split
evaluate(df[best], df.y)

city = rng.integers(0, 8, 200)
means = np.array([y[city == k].mean() for k in range(8)])  #! labels-before-split
evaluate(np.column_stack([X, means[city]]), y)

means = df.groupby("city")["y"].mean().to_dict()  #! labels-before-split
df["rate"] = df.city.apply(lambda city: means[city])
evaluate(df[["a", "rate"]], df.y)

rates = df.groupby("city", as_index=False).agg(rate=("y", "mean"))  #! labels-before-split
df = df.merge(rates, on="city")
evaluate(df[["a", "rate"]], df.y)

train, test = df[:150], df[150:]
rates = train.groupby("city")[["y"]].mean().reset_index()
train, test = (part.merge(rates, on="city", suffixes=("", "_rate")) for part in (train, test))
compare(train, test, ["a", "y_rate"])

df["a"] = df.groupby("city").a.transform(lambda s: s.fillna(s.median()))  #! fit-before-split
evaluate(df[["a"]], df.y)

df = df.assign(z=lambda d: (d.a - d.a.mean()) / 2, w=lambda d: d.b * 2)  #! fit-before-split
evaluate(df[["z"]], df.y)

df = df.assign(z=lambda d: (d.a - d.a.mean()) / 2, w=lambda d: d.b * 2)
evaluate(df[["w"]], df.y)

df.fillna({"a": df.a.median()}, inplace=True)  #! fit-before-split
evaluate(df[["a"]], df.y)

df.fillna({"a": df.a.median()}, inplace=True)
evaluate(df[["b"]], df.y)

df.loc[df.a > 1, "a"] = df.a.quantile(0.9)  #! fit-before-split
evaluate(df[["a"]], df.y)

df[["a", "b"]] = StandardScaler().fit_transform(df[["a", "b"]])  #! fit-before-split
evaluate(df.iloc[:, :2].values, df.iloc[:, -1].values)

df[["a", "b"]] = StandardScaler().fit_transform(df[["a", "b"]])
evaluate(df.iloc[:, 2:4].values, df.iloc[:, -1].values)

data = df.drop(columns="city").values
evaluate(data[:, :-1], data[:, -1])

labels = df.pop("y")
evaluate(pd.get_dummies(df), labels)

labels = df["y"]
del df["y"], df["city"]
df.columns = [name.upper() for name in df.columns]
evaluate(df, labels)

cut = df.d.median()
compare(df[df.d < cut], df[df.d >= cut])

compare(df[df.d < 0.5], df[df.d > 0])  #= scored-on-training-rows

table = table.with_columns(pl.col("y").mean().over("city").alias("rate"))  #! labels-before-split
evaluate(table.select("a", "rate"), table["y"])

table = table.with_columns(cs.float().fill_null(strategy="mean"))  #! fit-before-split
evaluate(table.select("a", "b"), table["y"])

rates = table.group_by("city").agg(rate=pl.col("y").mean())  #! labels-before-split
table = table.join(rates, on="city")
evaluate(table.select("a", "rate").to_numpy(), table["y"].to_numpy())

lazy = pl.scan_csv("data.csv").with_columns(pl.col("a") / pl.col("a").std())  #! fit-before-split
table = lazy.collect()
evaluate(table.drop("y", "city"), table["y"])

table = table.with_columns(next=pl.col("a").shift(-1)).drop_nulls()  #! look-ahead
compare(table[:150], table[150:], ["next"])

table = table.with_columns(lag=pl.col("y").shift(1).rolling_mean(3)).drop_nulls()
compare(table.head(150), table.tail(40), ["lag"])

table = table.with_columns(pl.when(pl.col("a") > 0).then(pl.col("b")).otherwise(0).alias("e"))
evaluate(table.select("e", pl.col("c").abs()), table.get_column("y"))

df["lag"] = df.groupby("city").y.transform(lambda s: s.shift(1).rolling(2).mean())
df = df.dropna()
compare(df[:120], df[120:], ["lag"])

texts = [f"word{n % 17} token{n}" for n in range(200)]
words = TfidfVectorizer().fit(texts)  #! fit-before-split
train, test, y_train, y_test = train_test_split(texts, list(y))
LogisticRegression().fit(words.transform(train), y_train).score(words.transform(test), y_test)

texts = [f"word{n % 17} token{n}" for n in range(200)]
words = TfidfVectorizer()
model = LogisticRegression().fit(words.fit_transform(texts[:150]), y[:150])
model.score(words.transform(texts[150:]), y[150:])

class Centre(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.mean_ = X.mean(axis=0)  #! fit-before-split
        return self
    def transform(self, X):
        return X - self.mean_
evaluate(Centre().fit_transform(X), y)

class Centre(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.mean_ = X.mean(axis=0)
        return self
    def transform(self, X):
        return X - self.mean_
cross_val_score(make_pipeline(Centre(), LogisticRegression()), X, y)

class LeastSquares:
    def fit(self, X, y):
        self.weights = np.linalg.lstsq(X, y)[0]
    def predict(self, X):
        return X @ self.weights
X = X / np.abs(X).max(axis=0)  #! fit-before-split
model = LeastSquares()
model.fit(X[:150], y[:150])
print(np.mean((model.predict(X[150:]) - y[150:]) ** 2))

predictions = np.zeros(200)
for train, test in KFold(4, shuffle=True).split(X):
    scaler = StandardScaler().fit(X[train])
    model = Ridge().fit(scaler.transform(X[train]), y[train])
    predictions[test] = model.predict(scaler.transform(X[test]))
print(mean_squared_error(y, predictions))

model = LogisticRegression().fit(X[:150], y[:150])
for _ in range(30):
    draw = rng.integers(0, 50, 50)
    accuracy_score(y[150:][draw], model.predict(X[150:][draw]))

centres = rng.normal(size=(2, 4))
evaluate(centres[y] + rng.normal(size=(200, 4)), y)

more = np.vstack([X, X + rng.normal(size=X.shape) / 100])  #! resample-before-split
evaluate(more, np.concatenate([y, y]))

search = GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}).fit(X, y)  #! tuned-on-test
LogisticRegression(**search.best_params_).fit(X[:150], y[:150]).score(X[150:], y[150:])

search = GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, n_jobs=2).fit(X[:150], y[:150])
search.best_estimator_.score(X[150:], y[150:])

models = {C: LogisticRegression(C=C).fit(X[:150], y[:150]) for C in (0.1, 1, 10)}
scores = {C: model.score(X[150:], y[150:]) for C, model in models.items()}
print(max(scores, key=scores.get))  #! tuned-on-test

model = LogisticRegression().fit(X[:150], y[:150])
assert model.score(X[150:], y[150:]) > Ridge().fit(X[:150], y[:150]).score(X[150:], y[150:])

X = StandardScaler().fit_transform(X)  #! fit-before-split
model = LogisticRegression().fit(X[:150], y[:150])
get_scorer("roc_auc")(model, X[150:], y[150:])

steps = make_column_transformer((StandardScaler(), ["a", "b"]), (OneHotEncoder(), ["city"]))
cross_val_score(make_pipeline(steps, LogisticRegression()), df, df.y)

steps = make_column_transformer((StandardScaler(), ["a", "b"]), (OneHotEncoder(), ["city"]))
evaluate(steps.fit_transform(df), df.y)  #! fit-before-split

split = functools.partial(train_test_split, test_size=0.3)
X_train, X_test, y_train, y_test = split(StandardScaler().fit_transform(X), y)  #! fit-before-split
LogisticRegression().fit(X_train, y_train).score(X_test, y_test)

import heldout
df["a"] = df.a / df.a.max()  #! fit-before-split
compare(*heldout.split(df, group="city"))

test, labels = rng.normal(size=(200, 4)), rng.integers(0, 2, 200)
print(np.abs(X - test).max(), pd.DataFrame({"train": X[:, 0], "test": test[:, 0]}).describe())
print(np.mean(labels == LogisticRegression().fit(X, y).predict(test)))

more = StandardScaler().fit_transform(rng.normal(size=(200, 2)))  #! fit-before-split
evaluate(np.hstack([X, more]), y)

import threading, time
def train():
    time.sleep(0.05)
    evaluate(X - X.min(), y)  #! fit-before-split
threading.Thread(target=train).start()

class Data:
    def __init__(self, frame):
        self.frame = frame.copy()
        self.frame["a"] -= self.frame["a"].min()  #! fit-before-split
        self.frame.sort_values("b", inplace=True)
data = Data(df)
compare(data.frame[:150], data.frame[150:])

df["a"] = df.a.fillna(round(df.a.mean() + 40))  #! fit-before-split
evaluate(df[["a"]], df.y)

typical = round(df.a.mean() + 40)
df["a"] = df.a.fillna(40) * 40
evaluate(df[["a"]], df.y)

fills = {name: df[name].mode()[0] for name in ["city"]}  #! fit-before-split
for name, value in fills.items():
    df[name] = df[name].fillna(value)
evaluate(pd.get_dummies(df[["city"]]), df.y)

def typical(part):
    return int(part.a.median())  #! fit-before-split
def filled(part, value):
    return part.fillna({"a": value})
middle = typical(df)
evaluate(filled(df, middle)[["a"]], df.y)

def typical(part):
    return int(part.a.median())
own, overall = typical(df[:150]), 0
shown = typical(df)
compare(df[:150].fillna(own), df[150:].fillna(own))

classes = int(y.max()) + 1
evaluate(X[:, :classes] * 2, y)

total = 0
for value in df.a:
    total += value  #! fit-before-split
evaluate(df[["a"]] - total / len(df), df.y)

total = 0
for position in range(150):
    total = total + X[position, 0]
X = X - total / 150
LogisticRegression().fit(X[:150], y[:150]).score(X[150:], y[150:])

sums = collections.defaultdict(float)
for city, label in zip(df.city, df.y):
    sums[city] += label  #! labels-before-split
df["rate"] = [sums[city] / 30 for city in df.city]
evaluate(df[["a", "rate"]], df.y)

for position, row in enumerate(X):
    X[position] -= row.mean()
evaluate(np.array([[row.std(), row[0]] for row in X]), y)

spread = (sum(value * value for value in df.a.tolist()) / 200) ** 0.5  #! fit-before-split
evaluate([[value / spread] for value in df.a], df.y)

evaluate(df[["a"]] / statistics.stdev(df.a), df.y)  #! fit-before-split

df["n"] = df.city.map(collections.Counter(df.city))  #! fit-before-split
df["m"] = df.city.map(df.groupby("city").size())  #! fit-before-split
df["r"] = df.a.rank()  #! fit-before-split
df["p"], _ = scipy.stats.yeojohnson(df.b)  #! fit-before-split
evaluate(df[["n", "m", "r", "p"]], df.y)

df["p"] = df.city.map(df.pivot_table(index="city", values="y").y)  #! labels-before-split
df["q"] = df.city.map(pd.crosstab(df.city, df.y, normalize="index")[1])  #! labels-before-split
evaluate(df[["p", "q"]], df.y)

p = scipy.stats.ttest_ind(X[y == 0], X[y == 1]).pvalue  #! labels-before-split
evaluate(X[:, p < 0.5], y)

keep = [name for name in "abcd" if abs(df[name].corr(df.y)) > 0.05]  #! labels-before-split
evaluate(df[keep], df.y)

keep = []
for name in "abcd":
    if abs(df[name].corr(df.y)) > 0.05:  #! labels-before-split
        keep.append(name)
evaluate(df[keep], df.y)

weights = Ridge().fit(df[list("abcd")], df.y).coef_  #! labels-before-split
evaluate(df[[name for _, name in sorted(zip(weights, "abcd"))[-2:]]], df.y)

weights = Ridge().fit(df[list("abcd")], df.y).coef_  #! labels-before-split
ranking = pd.DataFrame({"name": list("abcd"), "weight": weights}).nlargest(2, "weight")
evaluate(df[list(ranking.name)], df.y)

df["e"] = df.apply(lambda row: row["a"] * row["b"], axis=1)
evaluate(df[["e"]], df.y)

df["e"], df["f"] = df.a - df.a.mean(), df.b * 2
evaluate(df[["f"]], df.y)

df["e"] = df.a - df.groupby("city").a.transform("mean")
compare(df[df.city < "y"], df[df.city >= "y"], ["e"])

df["e"] = df.a - df.groupby("city").a.transform("mean")  #! fit-before-split
compare(df[:150], df[150:], ["e"])

table = table.with_columns(e=pl.col("a").mean().over("city"))
compare(table.filter(pl.col("city") < "y"), table.filter(pl.col("city") >= "y"), ["e"])

table = table.with_columns(pl.col(n) / pl.col(n).max() for n in "ab")  #! fit-before-split
compare(table[:150], table[150:])

df["a"] -= df.a.mean()  #! fit-before-split
df[:150].to_csv("train.csv"), df[150:].to_csv("test.csv")
compare(pd.read_csv("train.csv"), pd.read_csv("test.csv"))

np.savez("data", X=X / X.std(axis=0), y=y)  #! fit-before-split
archive = np.load("data.npz")
evaluate(archive["X"], archive["y"])

with open("scaler.pickle", "wb") as file:
    pickle.dump(StandardScaler().fit(X), file)  #! fit-before-split
with open("scaler.pickle", "rb") as file:
    evaluate(pickle.load(file).transform(X), y)

scaler = StandardScaler().fit(pd.read_csv("data.csv", usecols=["a", "b"]))  #! fit-before-split
evaluate(scaler.transform(df[["a", "b"]]), df.y)

series = X[:, 0] / X[:, 0].max()  #! labels-before-split
windows = np.array([series[end - 10 : end] for end in range(10, 200)])
Ridge().fit(windows[:150], series[10:160]).score(windows[150:], series[160:])

scale = X[:150, 0].max()
def windows(series):
    return np.array([series[end - 10 : end] for end in range(10, len(series))]), series[10:]
Ridge().fit(*windows(X[:150, 0] / scale)).score(*windows(X[140:, 0] / scale))

evaluate(np.lib.stride_tricks.sliding_window_view(X[:-1, 0], 10), y[10:])  #= time-overlap

df["a"] = scipy.signal.savgol_filter(df.a, 11, 2)  #! look-ahead
compare(df[:150], df[150:])

evaluate(np.hstack([np.diff(X), scipy.signal.savgol_filter(X, 3, 1)]), y)

df["level"] = df.a.cumsum()
df["lag"] = df.level.shift(1)
df = df.dropna()
Ridge().fit(df[["lag"]][:150], df.level[:150]).score(df[["lag"]][150:], df.level[150:])

X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
predictions = [round(value) for value in Ridge().fit(X, y).predict(X_test)]
accuracy_score(y_test, predictions)  #! scored-on-training-rows

rates = table.group_by("city").agg(pl.col("y").mean())  #! labels-before-split
table = table.with_columns(rate=pl.col("city").replace_strict(dict(rates.iter_rows())))
evaluate(table.select("a", "rate"), table["y"])

low, high = df.a.quantile([0.05, 0.95])  #! fit-before-split
evaluate(df[["a"]].clip(low, high), df.y)

for city, rate in df.groupby("city").y.mean().items():  #! labels-before-split
    df.loc[df.city == city, "rate"] = rate
evaluate(df[["a", "rate"]], df.y)

order = df.groupby("city").y.mean().sort_values().index  #! labels-before-split
df["rank"] = df.city.map({city: rank for rank, city in enumerate(order)})
evaluate(df[["a", "rank"]], df.y)

both = pd.concat([df[:150], df[150:].drop(columns="y")])
both["rate"] = both.groupby("city").y.transform("mean")
LogisticRegression().fit(both[["rate"]][:150], df.y[:150]).score(both[["rate"]][150:], df.y[150:])

df["null_count"], df["visit"] = df.isna().sum(axis=1), df.groupby("city").cumcount()
compare(df[:150], df[150:], ["null_count", "visit"])

df["next"] = np.roll(df.a, -1)  #! look-ahead
compare(df[:150], df[150:], ["next"])

from sklearn.frozen import FrozenEstimator
scaler = StandardScaler().fit(X)  #! fit-before-split
cross_val_score(make_pipeline(FrozenEstimator(scaler), LogisticRegression()), X, y)

from sklearn.inspection import permutation_importance
model = LogisticRegression().fit(X[:150], y[:150])
result = permutation_importance(model, X[150:], y[150:], n_repeats=1)  #! labels-before-split
X = X[:, result.importances_mean.argsort()[-2:]]
LogisticRegression().fit(X[:150], y[:150]).score(X[150:], y[150:])
""".strip().split("\n\n")


@pytest.mark.parametrize("code", PROGRAMS, ids=range(len(PROGRAMS)))
def test_findings_match_the_markers(run, code):
    program = PRELUDE.lstrip("\n") + code
    report = run(program)
    findings = [item for item in report["findings"] if item["severity"] != "note"]
    expected = {
        (rule, number)
        for number, line in enumerate(program.splitlines(), 1)
        for rule in re.findall(r"#! (\S+)", line)
    }
    prelude_rules = re.findall(r"#= (\S+)", code)
    assert [item["rule"] for item in findings if item["rule"] in prelude_rules] == prelude_rules
    assert {
        (item["rule"], item["location"]["line"])
        for item in findings
        if item["rule"] not in prelude_rules
    } == expected
    assert [item for item in report["unchecked"] if item["rule"] == "look-ahead"] == []


UNTRACEABLE_PROGRAMS = """
total = 0
for value, city in zip(df.a, df.city):
    if city != "u":
        total += value
evaluate(df[["a"]] - total, df.y)

middle = df.a.mean()
evaluate(df.eval("a = a - @middle")[["a"]], df.y)

pairs = list(zip(X - X.mean(axis=0), y))
random.shuffle(pairs)
evaluate(*map(np.array, zip(*pairs)))

evaluate(X, y)
weights = np.linalg.lstsq(X, y)[0]
accuracy_score(y[150:], X[150:] @ weights > 0.5)

evaluate(X @ np.einsum("ij,ik->jk", X, X), y)
""".strip().split("\n\n")


@pytest.mark.parametrize("code", UNTRACEABLE_PROGRAMS, ids=range(len(UNTRACEABLE_PROGRAMS)))
def test_untraceable_code_is_reported_as_unchecked(run, code):
    report = run(PRELUDE + code)
    assert {"code", "fit-before-split"} & {item["rule"] for item in report["unchecked"]}
    assert "fit-before-split" not in [item["rule"] for item in report["passed"]]
