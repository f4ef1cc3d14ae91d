"""The iterative search for target leaks: one leak can mask another, so each is removed in turn."""

from dataclasses import replace

from heldout.checks.context import CheckContext
from heldout.checks.target_leak.combinations import find_class_combinations
from heldout.checks.target_leak.cutoffs import find_cutoffs
from heldout.checks.target_leak.formulas import find_target_formula
from heldout.checks.target_leak.implications import find_implications
from heldout.checks.target_leak.joint_effects import find_joint_leaks
from heldout.checks.target_leak.missingness import find_informative_missingness
from heldout.checks.target_leak.post_outcome import (
    find_correlated_features,
    find_dominant_feature,
    find_follow_up_times,
    find_post_outcome_dates,
    find_post_outcome_names,
    find_target_components,
)
from heldout.checks.target_leak.search import LeakSearch, LeakSignal
from heldout.checks.target_leak.target_proxies import find_exact_proxies, find_noisy_proxies

_MAX_ROUNDS = 12


def find_leak_signals(search: LeakSearch) -> tuple[list[LeakSignal], CheckContext]:
    """Return the signals, and the context without the leaking columns."""
    signals: list[LeakSignal] = []
    for _ in range(_MAX_ROUNDS):
        known_leaks = (name for s in signals if s.expand_to_correlated for name in s.columns)
        # Lazy, and ordered by strength of evidence: the first that finds anything ends the round.
        detectors = (
            find_exact_proxies(search),
            find_target_formula(search),
            find_cutoffs(search),
            find_informative_missingness(search),
            find_noisy_proxies(search),
            find_class_combinations(search),
            find_post_outcome_dates(search),
            find_post_outcome_names(search),
            find_follow_up_times(search),
            find_correlated_features(search, search.context.sample.get_columns(known_leaks)),
            find_target_components(search),
            find_implications(search),
            find_joint_leaks(search),
        )
        if not (new_signals := next(filter(None, map(list, detectors)), None)):
            break
        signals += new_signals
        context = search.context.drop_columns(name for s in new_signals for name in s.columns)
        search = replace(search, context=context)
    return [*signals, *find_dominant_feature(search)], search.context
