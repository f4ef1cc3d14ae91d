import cProfile
import pstats

CONCATENATED_GROUPS = """
    import numpy as np, pandas as pd
    from sklearn.linear_model import LinearRegression
    from sklearn.model_selection import train_test_split

    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=({group_count} * 4, 2)), columns=["x", "y"])
    table["store"] = table.index // 4
    table = pd.concat(dict(list(table.groupby("store"))).values())
    X_train, X_test, y_train, y_test = train_test_split(table[["x"]], table["y"], random_state=0)
    LinearRegression().fit(X_train, y_train).score(X_test, y_test)
"""


def test_call_count_is_linear_in_the_number_of_concatenated_groups(run):
    def count_calls(group_count):
        with cProfile.Profile() as profile:
            report = run(
                CONCATENATED_GROUPS.format(group_count=group_count), "--select=duplicate-rows"
            )
        assert [entry["rule"] for entry in report["passed"]] == ["duplicate-rows"]
        return pstats.Stats(profile).total_calls

    count_calls(10)  # Keeps the lazy imports out of the counts.
    small, medium, large = map(count_calls, (100, 200, 400))
    assert large - medium < 2.3 * (medium - small)
