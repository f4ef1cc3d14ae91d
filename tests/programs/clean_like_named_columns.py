import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split

rng = np.random.default_rng(0)
for name in ("share", "market"):
    prices = pd.DataFrame(rng.normal(size=(200, 2)), columns=["open", "close"])
    prices.to_csv(f"{name}.csv", index=False)

share, market = pd.read_csv("share.csv"), pd.read_csv("market.csv")
share["market"] = market["close"]
X, y = share.drop(columns="close"), share["close"]
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
print(Ridge().fit(X_train, y_train).score(X_test, y_test))
