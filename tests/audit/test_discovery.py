"""Discovery of leaks when only the target is given."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest

import heldout
from benchmarks.detection import has_finding
from benchmarks.planted import CLEAN, LEAKY, generate_table
from tests.audit.conftest import filter_findings, summarize_failures

pytestmark = pytest.mark.slow

SIZES = [(80, 0), (600, 1)]


@pytest.mark.parametrize(("rows", "seed"), SIZES)
@pytest.mark.parametrize("name", CLEAN)
def test_clean_table_has_no_false_positive(name, rows, seed):
    assert (
        summarize_failures(heldout.audit(generate_table(CLEAN[name], rows, seed), "y", score=False))
        == []
    )


@pytest.mark.parametrize(("rows", "seed"), SIZES)
@pytest.mark.parametrize("name", LEAKY)
def test_planted_leak_is_the_only_finding(name, rows, seed):
    generator, rule, columns = LEAKY[name]
    (finding,) = heldout.audit(
        generate_table(generator, rows, seed), "y", score=False
    ).get_failing_findings()
    assert finding.rule == rule
    assert set(finding.columns) <= set(columns)
    assert bool(finding.columns) == bool(columns)


@pytest.mark.parametrize(
    "name", ["id_inside_text", "combined_constant_attributes", "date_parts", "component"]
)
def test_either_answer_to_a_question_works_as_printed(cli, tmp_path, name):
    path = tmp_path / "data.csv"
    pd.DataFrame(generate_table(LEAKY[name][0], 600, 1)).to_csv(path, index=False)

    def audit_with_option(option=""):
        arguments = ("--target", "y", "--no-score", "--format", "json", *shlex.split(option))
        findings = json.loads(cli("audit", path, *arguments).stdout)["findings"]
        return [finding for finding in findings if finding["severity"] != "note"]

    (suspect,) = audit_with_option()
    confirm, allow = (answer["option"] for answer in suspect["answers"])
    assert audit_with_option(allow) == []
    confirmed = [(finding["rule"], finding["rows"]) for finding in audit_with_option(confirm)]
    assert confirmed == ([] if "--drop" in confirm else [(suspect["rule"], suspect["rows"])])


@pytest.fixture
def clean_table():
    return pd.DataFrame(generate_table(CLEAN["independent_rows"], 400, 0))


def test_recoded_target_is_a_leak(clean_table):
    data = clean_table.assign(said=clean_table.y.map({0: "no", 1: "yes"}))
    for rows in (data, data[:12]):
        assert summarize_failures(heldout.audit(rows, "y", score=False)) == [
            ("target-leak", "leak", ("said",))
        ]


def test_date_present_for_one_class_is_target_leakage(clean_table):
    refunded = (clean_table.y == 1) & (clean_table.x5 > 0)
    dates = pd.Series(pd.date_range("2024-01-01", periods=400)).where(refunded)
    (finding,) = heldout.audit(
        clean_table.assign(when=dates), "y", score=False
    ).get_failing_findings()
    assert (finding.rule, finding.columns, finding.rows) == (
        "target-leak",
        ("when",),
        refunded.sum(),
    )


def test_one_leak_does_not_hide_another(clean_table):
    noise = np.random.default_rng(0).normal(size=400)
    data = clean_table.assign(copy=clean_table.y, call_duration=np.exp(1.6 * clean_table.y + noise))
    assert summarize_failures(heldout.audit(data, "y", score=False)) == [
        ("target-leak", "leak", ("copy",)),
        ("target-leak", "suspect", ("call_duration",)),
    ]


def test_a_target_encoding_of_all_rows_is_a_leak_but_zeros_are_not(clean_table):
    encoded = clean_table.groupby(np.arange(400) % 40).y.transform("mean")
    data = clean_table.assign(
        rate=encoded, debt=np.where(clean_table.index < 380, 0, clean_table.index)
    )
    assert summarize_failures(heldout.audit(data, "y", score=False)) == [
        ("target-leak", "leak", ("rate",))
    ]


def test_class_name_in_a_text_is_target_leakage(clean_table):
    paths = [
        f"photos/{'dog' if y else 'cat'}/{hash((i, 7)) % 10**9}.jpg"
        for i, y in enumerate(clean_table.y)
    ]
    report = heldout.audit(clean_table.assign(path=paths), "y", score=False)
    assert summarize_failures(report) == [("target-leak", "suspect", ("path",))]


@pytest.mark.parametrize(
    "time", [{"date": pd.date_range("2020-01-01", periods=1000)}, {"year": range(1000, 2000)}]
)
def test_shared_trend_is_not_target_leakage(time):
    random, days = np.random.default_rng(0), np.arange(1000)
    data = pd.DataFrame(time)
    data["final_price"], data["y"] = (days + random.normal(0, 15, 1000) for _ in range(2))
    assert filter_findings(heldout.audit(data, "y", score=False), "target-leak") == []


def test_sorting_by_target_is_not_a_leak(clean_table):
    assert (
        summarize_failures(
            heldout.audit(clean_table.sort_values("y", ignore_index=True), "y", score=False)
        )
        == []
    )


@pytest.mark.parametrize("name", ["patient_id", "tree"])
def test_ids_assigned_by_class_are_group_leakage(clean_table, name):
    data = clean_table.sort_values("y", ignore_index=True).assign(**{name: np.arange(400) // 10})
    # The ranges of a named id predict the class too, even for new groups.
    rules = ["identifier-feature"] * (name == "patient_id") + ["group-overlap"]
    assert summarize_failures(heldout.audit(data, "y", score=False)) == [
        (rule, "suspect", (name,)) for rule in rules
    ]


def test_entity_is_reported_once_with_its_constant_features(visits):
    (finding,) = heldout.audit(visits, "y", drop="day", score=False).get_failing_findings()
    assert finding.columns == ("customer",)
    assert "height stays constant" in finding.message


def test_split_that_respects_an_undeclared_group_passes(visits):
    report = heldout.audit(visits[:500], "y", visits[500:], score=False)
    assert summarize_failures(report) == []
    assert "group-overlap" in {item.rule for item in report.passed}


def test_pairs_of_rows_are_found_in_a_table_far_larger_than_the_sample():
    random = np.random.default_rng(0)
    user = random.permutation(np.arange(1_200_000) // 2)
    x = random.normal(size=len(user))
    data = {"user_id": user, "x": x, "y": x + random.normal(size=600_000)[user]}
    (finding,) = heldout.audit(
        data, "y", score=False, select="group-overlap"
    ).get_failing_findings()
    assert (finding.columns, finding.rows) == (("user_id",), 1_200_000)


def test_real_tables(real_tables):
    for table in json.loads((real_tables / "manifest.json").read_text())["tables"]:
        reported = heldout.audit(
            real_tables / table["file"], table["target"], score=False
        ).get_failing_findings()
        for leak in table["leaks"]:
            assert has_finding(reported, leak["rule"], leak["columns"]), table["file"]
        accepted_columns = set(table["tolerated"]).union(
            *(leak["columns"] for leak in table["leaks"])
        )
        assert all(accepted_columns.issuperset(finding.columns) for finding in reported), table[
            "file"
        ]
        assert table["leaks"] or not reported, table["file"]


def test_noisy_binned_ratio_is_target_leakage():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"a": random.normal(80, 12, 1000), "b": random.normal(1.7, 0.13, 1000)})
    data["y"] = pd.qcut(data.a / data.b**2 + random.normal(0, 0.1, 1000), 5, list("vwxyz"))
    assert summarize_failures(heldout.audit(data, "y", score=False)) == [
        ("target-leak", "suspect", ("a", "b"))
    ]


def test_category_whose_mode_implies_the_majority_class(clean_table):
    data = clean_table.assign(
        y=(clean_table.x0 > 0.8).astype(int) ^ (clean_table.x1 > 1.2), x0=0, x1=0
    )
    data["fault"] = np.where(data.y, np.array(list("abc"))[data.index % 3], "fine")
    data.loc[:4, "fault"] = np.where(data.y[:5], "fine", "a")
    assert summarize_failures(heldout.audit(data, "y", score=False)) == [
        ("target-leak", "suspect", ("fault",))
    ]


def test_group_by_class_interaction_is_group_leakage():
    random = np.random.default_rng(0)
    speaker, label = np.divmod(np.arange(1200) // 12, 5)
    sound = random.normal(size=(5, 6))[label] + random.normal(size=(20, 5, 6))[speaker, label]
    data = pd.DataFrame(sound + random.normal(0, 0.5, sound.shape)).assign(v=speaker, y=label)
    assert summarize_failures(heldout.audit(data, "y", score=False)) == [
        ("group-overlap", "suspect", ("v",))
    ]


def test_a_date_is_the_time_even_where_its_parts_explain_the_trend():
    days = pd.Series(pd.date_range("2019-01-01", periods=1500))
    data = pd.DataFrame({"date": days, "year": days.dt.year, "month": days.dt.month})
    data["y"] = data.year + np.random.default_rng(0).normal(size=1500)
    assert summarize_failures(heldout.audit(data, "y", score=False)) == [
        ("time-overlap", "suspect", ("date",))
    ]


@pytest.mark.parametrize("format_id", [lambda n: n * 7919 % 100_003, "user{}@example.org".format])
def test_unbalanced_ids_with_a_neutral_name_are_found(format_id):
    random = np.random.default_rng(0)
    weights = random.lognormal(0, 1, 200)
    entity = random.choice(200, 1500, p=weights / weights.sum())
    y = random.normal(size=200)[entity] + random.normal(0, 0.5, 1500)
    data = {"x": random.normal(size=1500), "v": np.array([*map(format_id, entity)]), "y": y}
    assert summarize_failures(heldout.audit(data, "y", score=False)) == [
        ("group-overlap", "suspect", ("v",))
    ]


def test_composite_key_of_categorical_columns_is_found():
    random = np.random.default_rng(0)
    entity = random.integers(100, size=900)
    data = {name: random.integers(8, size=100)[entity] for name in "abcd"}
    data |= {"x": random.normal(size=900), "y": random.normal(size=100)[entity]}
    data["y"] += random.normal(0, 0.5, 900)
    (finding,) = heldout.audit(data, "y", score=False).get_failing_findings()
    assert (finding.rule, finding.columns) == ("group-overlap", ("a", "b", "c", "d"))


def test_several_columns_typed_as_one_key_get_a_hint(clean_table):
    with pytest.raises(heldout.HeldoutError, match=r"Join them with \+"):
        heldout.audit(clean_table, "y", group="x0,x1")


def test_column_that_determines_the_class_is_reported_alone():
    random = np.random.default_rng(0)
    stage = random.integers(6, size=600)
    data = {"size": random.integers(3, size=600), "stage": stage, "fee": stage % 4 * 2.5}
    data |= {"x": random.normal(size=600), "y": np.isin(stage, [1, 4]).astype(int)}
    reported_columns = {
        column for *_, columns in summarize_failures(heldout.audit(data, "y")) for column in columns
    }
    assert reported_columns == {"stage"}


def test_season_in_a_small_table_is_not_time():
    data = generate_table(CLEAN["seasons_without_a_year"], 80, 101)
    assert summarize_failures(heldout.audit(data, "y", score=False)) == []


def test_category_with_a_counter_is_not_a_panel_entity():
    random = np.random.default_rng(0)
    sizes = np.arange(30) // 3 + 2
    state = np.repeat(np.arange(30), sizes)
    x = random.normal(size=30)[state] + 0.5 * random.normal(size=len(state))
    data = {
        "state": np.array([f"{'abcdef'[code // 5]}{'vwxyz'[code % 5]}" for code in state], object),
        "district": np.concatenate([np.arange(size) + 1 for size in sizes]),
        "x": x,
        "y": x + 0.5 * random.normal(size=len(state)),
    }
    assert summarize_failures(heldout.audit(data, "y", score=False)) == []
