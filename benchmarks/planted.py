"""Generated tables: clean ones that resemble a leak, and ones with one planted leak each."""

from dataclasses import dataclass

import numpy as np

CLEAN = {}
LEAKY = {}


@dataclass
class TableBuilder:
    """Leak-free features and their signal. A generator adds columns and calls `add_target`."""

    rows: int
    binary: bool
    random: np.random.Generator

    def __post_init__(self):
        self.table = {f"x{index}": self.draw_normal().round(4) for index in range(6)}
        self.table["colour"] = self.draw_choice(["red", "green", "blue", "grey"])
        self.signal = (
            self.table["x0"] - 0.7 * self.table["x1"] + 0.5 * (self.table["colour"] == "red")
        )

    def draw_normal(self, rows=None):
        return self.random.normal(size=rows or self.rows)

    def draw_choice(self, values):
        return np.array(values, dtype=object)[self.random.integers(len(values), size=self.rows)]

    def add_target(self, extra=0.0):
        latent = self.signal + extra + self.draw_normal()
        self.table["y"] = (
            (latent > np.median(latent)).astype(int) if self.binary else latent.round(3)
        )
        return self.table["y"]

    def draw_entities(self):
        """Each row's entity, with a strong effect of the entity on the target."""
        count = max(self.rows // self.random.choice([5, 10, 25]), 16)
        entity = self.random.permutation(np.arange(self.rows) % count)
        if self.rows > 200:
            entity = self.random.integers(count, size=self.rows)
        self.add_target(4 * self.draw_normal(count)[entity])
        return entity, count

    def draw_days(self):
        """Each row's day, with a target that drifts over time."""
        day = self.random.integers(700, size=self.rows)
        self.add_target(3 * np.sin(day / 700 * self.random.uniform(5, 9)) + day / 200)
        return np.datetime64("2021-03-01") + day

    def duplicate_rows(self, share):
        """Overwrite the last rows with copies of others, and give their positions."""
        count = int(self.rows * share)
        sources = self.random.choice(self.rows - count, count, replace=False)
        for values in self.table.values():
            values[-count:] = values[sources]
        return np.arange(self.rows - count, self.rows)


def generate_table(generator, rows, seed):
    """Even seeds give a binary target, odd ones a quantity, unless `generator` sets it."""
    builder = TableBuilder(rows, seed % 2 == 0, np.random.default_rng([seed, rows]))
    generator(builder, builder.table)
    return builder.table


def register_clean(generator):
    CLEAN[generator.__name__.removeprefix("add_")] = generator
    return generator


def register_leaky(rule, *columns):
    def register(generator):
        LEAKY[generator.__name__.removeprefix("add_")] = generator, rule, columns
        return generator

    return register


@register_clean
def add_independent_rows(builder, table):
    builder.add_target()


@register_clean
def add_strong_valid_feature(builder, table):
    builder.add_target(3 * table["x2"])


@register_clean
def add_strong_symptom(builder, table):
    y = builder.add_target()
    table["marker"] = (50 + 10 * (1.3 * (y - y.mean()) / y.std() + builder.draw_normal())).round(1)


@register_clean
def add_rare_class(builder, table):
    latent = builder.signal + builder.draw_normal()
    table["y"] = (latent > np.quantile(latent, 0.96)).astype(int)


@register_clean
def add_integer_age(builder, table):
    table["age"] = builder.random.integers(18, 80, builder.rows)
    builder.add_target(((table["age"] - 45) / 15) ** 2)


@register_clean
def add_shuffled_row_number(builder, table):
    table["id"] = builder.random.permutation(builder.rows)
    builder.add_target()


@register_clean
def add_chance_duplicates(builder, table):
    table.clear()
    table.update({f"q{index}": builder.random.integers(4, size=builder.rows) for index in range(5)})
    builder.signal = (table["q0"] + table["q1"] * (table["q2"] > 1)) / 2
    builder.add_target()


@register_clean
def add_more_columns_than_rows(builder, table):
    table.update({f"gene{index}": builder.draw_normal().round(3) for index in range(600)})
    builder.add_target()


@register_clean
def add_unrelated_date(builder, table):
    table["date"] = np.datetime64("2021-03-01") + builder.random.integers(700, size=builder.rows)
    builder.add_target()


@register_clean
def add_id_without_effect(builder, table):
    customer = builder.random.integers(builder.rows // 5, size=builder.rows)
    table["customer_id"], table["income"] = (
        customer,
        builder.draw_normal(builder.rows)[customer].round(3),
    )
    builder.add_target(table["income"])


@register_clean
def add_valid_category(builder, table):
    trade = builder.random.integers(min(12, builder.rows // 12), size=builder.rows)
    table["trade"] = np.array([f"trade {letter}" for letter in "abcdefghijkl"], object)[trade]
    builder.add_target(1.5 * builder.draw_normal(12)[trade])


@register_clean
def add_missing_at_random(builder, table):
    builder.add_target()
    for name in ("x0", "x3", "x4"):
        table[name][builder.random.random(builder.rows) < 0.3] = np.nan


@register_clean
def add_correlated_features(builder, table):
    size = builder.random.lognormal(0, 0.5, builder.rows)
    for index in range(6):
        table[f"x{index}"] = (size ** (1 + index % 3) * (1 + 0.03 * builder.draw_normal())).round(3)
    builder.signal = np.log(size) * 3
    builder.add_target()


@register_clean
def add_valid_duration(builder, table):
    table["loan_duration"] = builder.random.integers(6, 60, builder.rows)
    builder.add_target(table["loan_duration"] / 80)


@register_clean
def add_free_text(builder, table):
    table["comment"] = _draw_sentences(builder)
    builder.add_target()


@register_clean
def add_interacting_counts(builder, table):
    table["visits"], table["items"] = (
        builder.random.poisson(mean, builder.rows) for mean in (12, 30)
    )
    builder.add_target((table["visits"] - 12) * (table["items"] - 30) / 10)


@register_clean
def add_class_indicators(builder, table):
    kind = builder.random.integers(5, size=builder.rows)
    table["y"] = np.array(list("abcde"), object)[kind]
    for index in range(5):
        table[f"mark{index}"] = (kind == index) ^ (
            (np.arange(builder.rows) % 40 == index) & (index > 1)
        )


@register_clean
def add_recoded_survey_answer(builder, table):
    table.clear()
    position = builder.random.binomial(6, 0.5, builder.rows)
    for index, centre in enumerate((2.98, 5.32, 4.49)):
        table[f"distance{index}"] = ((position - centre) ** 2).round(4)
    table.update({f"q{index}": builder.random.binomial(2, 0.3, builder.rows) for index in range(5)})
    builder.signal = position / 2
    builder.add_target()


@register_clean
def add_sparse_numeric_levels(builder, table):
    table["roof"] = builder.draw_choice([110, 122, 147, 220, 220, 220]).astype(int)
    builder.add_target((table["roof"] - 170) / 20)


@register_clean
def add_one_hot_categories(builder, table):
    table.clear()
    for name, count in (("a", 4), ("b", 6), ("c", 3)):
        chosen = builder.random.integers(count, size=builder.rows)
        table.update({f"{name}{level}": (chosen == level).astype(int) for level in range(count)})
    builder.signal = 2 * table["a0"] - table["b1"]
    builder.add_target()


@register_clean
def add_seasons_without_a_year(builder, table):
    table["month"], table["day"] = (
        builder.random.integers(1, end, builder.rows) for end in (13, 29)
    )
    builder.add_target(2 * np.sin(table["month"] / 2))


@register_leaky("group-overlap", "customer_id")
def add_named_id(builder, table):
    table["customer_id"] = builder.draw_entities()[0] + 1000


@register_leaky("group-overlap", "v7")
def add_number_under_any_name(builder, table):
    entity, count = builder.draw_entities()
    table["v7"], table["height"] = entity, (170 + 9 * builder.draw_normal(count)).round(1)[entity]


@register_leaky("group-overlap", "tag")
def add_code_under_any_name(builder, table):
    entity, count = builder.draw_entities()
    codes = [f"K{number:x}9" for number in builder.random.choice(10**7, count, replace=False)]
    table["tag"] = np.array(codes, object)[entity]


@register_leaky("group-overlap", "file")
def add_id_inside_text(builder, table):
    entity, seen = builder.draw_entities()[0], {}
    visits = [seen.setdefault(e, []).append(e) or len(seen[e]) for e in entity.tolist()]
    table["file"] = np.array(
        [f"scan-{e}-{v}.png" for e, v in zip(entity, visits, strict=True)], object
    )


@register_leaky("group-overlap", "weight")
def add_one_constant_attribute(builder, table):
    entity, count = builder.draw_entities()
    table["weight"] = (70 + 12 * builder.draw_normal(count)).round(4)[entity]


@register_leaky("group-overlap", "age", "height", "shoe")
def add_combined_constant_attributes(builder, table):
    entity, count = builder.draw_entities()
    for name, low, high in (("age", 20, 70), ("height", 150, 195), ("shoe", 36, 47)):
        table[name] = builder.random.integers(low, high, count)[entity]


@register_leaky("duplicate-rows")
def add_duplicates_with_new_ids(builder, table):
    builder.add_target()
    builder.duplicate_rows(0.1)
    table["id"] = builder.random.permutation(builder.rows)


@register_leaky("near-duplicate-rows")
def add_jittered_duplicates(builder, table):
    builder.add_target()
    duplicates = builder.duplicate_rows(0.15)
    for index in range(6):
        table[f"x{index}"][duplicates] += 0.01 * builder.draw_normal(len(duplicates))


@register_leaky("near-duplicate-rows")
def add_duplicates_with_one_edit(builder, table):
    builder.add_target()
    for row in builder.duplicate_rows(0.15):
        table[f"x{builder.random.integers(6)}"][row] += 1


@register_leaky("near-duplicate-rows", "comment")
def add_edited_texts(builder, table):
    table["comment"] = texts = _draw_sentences(builder)
    builder.add_target()
    for row in range(builder.rows // 8):
        words = texts[-row - 1].upper().split()
        words[builder.random.integers(len(words))] = "indeed,"
        texts[row] = " ".join(words)


@register_leaky("time-overlap", "when")
def add_dates(builder, table):
    table["when"] = builder.draw_days()


@register_leaky("time-overlap", "when")
def add_dates_in_words(builder, table):
    table["when"] = np.array([f"{day:%d %b %Y}" for day in builder.draw_days().tolist()], object)


@register_leaky("time-overlap", "stamp")
def add_epoch_numbers(builder, table):
    seconds = builder.draw_days().astype("datetime64[s]").astype(int)
    table["stamp"] = seconds + builder.random.integers(86_400, size=builder.rows)


@register_leaky("time-overlap", "year", "month", "day")
def add_date_parts(builder, table):
    days = builder.draw_days().tolist()
    for part in ("year", "month", "day"):
        table[part] = np.array([getattr(day, part) for day in days])


@register_leaky("target-leak", "v")
def add_recoding(builder, table):
    y = builder.add_target()
    table["v"] = np.where(y == 1, "yes", "no").astype(object) if builder.binary else np.exp(y / 2)


@register_leaky("target-leak", "v")
def add_noisy_copy(builder, table):
    y = builder.add_target()
    flipped = np.arange(builder.rows) % 25 == 0
    table["v"] = y ^ flipped if builder.binary else 3 * y + 0.3 * y.std() * builder.draw_normal()


@register_leaky("target-leak", "v")
def add_informative_missingness(builder, table):
    y = builder.add_target()
    table["v"] = np.where(y > np.quantile(y, 0.45), builder.draw_normal(), np.nan)


@register_leaky("target-leak", "v")
def add_sentinel(builder, table):
    y = builder.add_target()
    table["v"] = np.where(
        y > np.quantile(y, 0.45), -999, builder.random.integers(90, size=builder.rows)
    )


@register_leaky("target-leak", "a", "b")
def add_total(builder, table):
    table["a"], table["b"] = (builder.random.poisson(mean, builder.rows) for mean in (40, 90))
    table["y"] = table["a"] + table["b"]


@register_leaky("target-leak", "a", "b")
def add_difference(builder, table):
    table["a"] = builder.random.lognormal(8, 0.5, builder.rows).round(2)
    table["b"] = (
        table["a"]
        - 10 * builder.add_target(2.0 * builder.draw_normal())
        - (builder.binary and builder.draw_normal())
    )
    table["y"] = (table["a"] - table["b"]).round(2)


@register_leaky("target-leak", "a", "b")
def add_product(builder, table):
    table["a"], table["b"] = (
        builder.random.integers(1, 20, builder.rows),
        20 + 4 * builder.draw_normal(),
    )
    table["y"] = (table["a"] * table["b"]).round(2)


@register_leaky("target-leak", "a", "b")
def add_ratio(builder, table):
    table["a"], table["b"] = 75 + 12 * builder.draw_normal(), 1.7 + 0.1 * builder.draw_normal()
    table["y"] = (table["a"] / table["b"] ** (1 + builder.binary)).round(2)


@register_leaky("target-leak", "a", "b")
def add_class_of_two_columns(builder, table):
    table["a"], table["b"] = builder.draw_choice(["on", "off"]), builder.draw_choice(["in", "out"])
    either = (table["a"] == "on") ^ (table["b"] == "in")
    table["y"] = either.astype(int) if builder.binary else table["a"] + table["b"]


@register_leaky("target-leak", "a", "b")
def add_threshold_on_a_difference(builder, table):
    table["a"], table["b"] = 30 + 5 * builder.draw_normal(), 30 + 5 * builder.draw_normal()
    table["y"] = (table["a"] > table["b"]).astype(int)


@register_leaky("target-leak", "a", "b", "c")
def add_any_of_several_flags(builder, table):
    for index, name in enumerate("abc"):
        table[name] = (np.arange(builder.rows) % 9 == index).astype(int)
    table["y"] = table["a"] | table["b"] | table["c"] | (np.arange(builder.rows) == 4)


@register_leaky("target-leak", "a", "b", "c")
def add_threshold_on_sum(builder, table):
    for name in "abc":
        table[name] = (60 + 10 * builder.draw_normal()).round(1)
    total = table["a"] + table["b"] + table["c"]
    table["y"] = (total > np.median(total) + 0.01).astype(int)


@register_leaky("target-leak", "a", "b")
def add_within_two_limits(builder, table):
    table["a"], table["b"] = (builder.random.integers(20, 35, builder.rows) for _ in range(2))
    table["y"] = ((table["a"] > 23) & (table["b"] < 31)).astype(int)


@register_leaky("target-leak", "b")
def add_span_between_dates(builder, table):
    stay = builder.random.integers(1, 30, builder.rows)
    table["a"] = np.datetime64("2021-03-01") + builder.random.integers(700, size=builder.rows)
    table["b"], table["y"] = table["a"] + stay, (stay > 14).astype(int) if builder.binary else stay


@register_leaky("target-leak", "a")
def add_component(builder, table):
    table["a"] = builder.random.gamma(2, 30, builder.rows).round()
    table["y"] = table["a"] + builder.random.gamma(2, 15, builder.rows).round()


@register_leaky("target-leak", "amount_paid_after")
def add_post_outcome_name(builder, table):
    y = builder.add_target()
    table["amount_paid_after"] = np.exp(
        4 + 0.5 * (1.7 * y / y.std() + builder.draw_normal())
    ).round(2)


@register_leaky("target-leak", "v")
def add_threshold_with_ties(builder, table):
    exact = 6 + 1.5 * builder.draw_normal()
    table["v"], table["y"] = (exact * 4).round() / 4, (exact < 5.5).astype(int)


@register_clean
def add_steep_valid_feature(builder, table):
    exact = 6 + 1.5 * builder.draw_normal()
    table["v"] = (exact * 4).round() / 4
    table["y"] = (exact + 0.6 * builder.draw_normal() < 5.5).astype(int)


@register_leaky("target-leak", "v")
def add_level_that_implies_outcome(builder, table):
    is_case = _add_rare_outcome(builder)
    table["v"] = builder.draw_choice(["home", "ward", "transfer"])
    table["v"][_select_some_cases(is_case)] = "hospice"


@register_clean
def add_level_that_raises_risk(builder, table):
    table["v"] = builder.draw_choice(["home", "ward", "transfer", "intensive care"])
    _add_rare_outcome(builder, 2.0 * (table["v"] == "intensive care"))


@register_leaky("target-leak", "v")
def add_item_that_implies_outcome(builder, table):
    is_case = _add_rare_outcome(builder)
    table["v"] = _draw_code_lists(builder, _select_some_cases(is_case))


@register_clean
def add_item_that_raises_risk(builder, table):
    has_item = builder.random.random(builder.rows) < 0.15
    _add_rare_outcome(builder, 1.5 * has_item)
    table["v"] = _draw_code_lists(builder, has_item)


@register_leaky("target-leak", "balance", "paid_total")
def add_post_outcome_set(builder, table):
    _add_loan_amounts(builder, _add_rare_outcome(builder))


@register_clean
def add_valid_balance(builder, table):
    _add_loan_amounts(builder, builder.random.random(builder.rows) < 0.25)
    table["monthly_payment"] = table.pop("paid_total")
    _add_rare_outcome(builder, np.log(table["balance"]))


@register_leaky("target-leak", "v", "amount")
def add_equality_that_implies_outcome(builder, table):
    is_case = _add_rare_outcome(builder)
    table["amount"] = builder.random.lognormal(8, 1, builder.rows).round()
    table["v"] = table["amount"] - _select_some_cases(is_case) * 25


@register_leaky("identifier-feature", "record_id")
def add_ids_in_order_of_outcome(builder, table):
    y = builder.add_target()
    table["record_id"] = np.argsort(np.argsort(y / y.std() + 0.5 * builder.draw_normal())) + 5000


def _add_rare_outcome(builder, extra=0.0):
    latent = builder.signal + extra + 2 * builder.draw_normal()
    is_case = latent > np.quantile(latent, 0.76)
    builder.table["y"] = is_case.astype(int)
    return is_case


def _select_some_cases(is_case):
    """Select a quarter of the cases, or as many as a small table needs for significance."""
    return is_case & (np.cumsum(is_case) <= max(is_case.sum() / 4, 16))


def _draw_code_lists(builder, has_item):
    codes = [f"{letter}{number}" for letter in "EIJK" for number in range(101, 108)]
    lists = (
        [
            *builder.random.choice(codes, builder.random.integers(2, 6), replace=False),
            *["Z515"] * flag,
        ]
        for flag in has_item.tolist()
    )
    return np.array([" ".join(builder.random.permutation(items)) for items in lists], object)


def _add_loan_amounts(builder, is_behind):
    """Each amount is dominated by the size of the loan, so only their ratio shows arrears."""
    table = builder.table
    table["amount"] = builder.random.lognormal(9, 1.5, builder.rows).round()
    share = (0.3 - 0.06 * is_behind) * np.exp(0.08 * builder.draw_normal())
    table["paid_total"] = (1.1 * share * table["amount"]).round(2)
    table["balance"] = ((1 - share) * table["amount"]).round(2)


def _draw_sentences(builder):
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    words = np.array(["".join(builder.random.choice(letters, 5)) for _ in range(1500)])
    usage = 1 / np.arange(3, 1503)
    chosen = builder.random.choice(words, (builder.rows, 18), p=usage / usage.sum())
    return np.array([" ".join(sentence) for sentence in chosen], object)
