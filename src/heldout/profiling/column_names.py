"""Heuristics on English column names. A finding always needs evidence from the data too."""

import re
from functools import lru_cache


def _parse_word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ID_WORDS = _parse_word_set(
    "id ids uid uuid guid identifier key ref mrn ssn pid sid serial idx imei vin"
)
_NUMBER_WORDS = _parse_word_set("no nr num number code name")
_COUNTER_WORDS = _parse_word_set(
    "index row rownames rowname rownum unnamed record seq sequence obs"
)
_ENTITY_WORDS = _parse_word_set(
    "subject subj patient participant person individual respondent customer cust client user "
    "member account acct student pupil employee player speaker author writer driver donor animal "
    "household family device machine engine session case entity"
)
_CLUSTER_WORDS = _parse_word_set(
    "unit sensor site school hospital clinic centre center store shop firm company batch lot "
    "cluster group plot farm herd litter merchant seller vendor order ticket item product game "
    "match team study trial specimen sample video recording document"
)
_CATEGORY_WORDS = _parse_word_set(
    "type category cat class kind status level grade band segment tier rating rank size count "
    "age zip zipcode postal postcode region"
)
_LABEL_WORDS = _parse_word_set("class grade status diagnosis decision verdict")
_CALENDAR_WORDS = _parse_word_set(
    "year yr yyyy season quarter qtr month mnth mon mo mm week wk weekday dow day dd hour hr hh "
    "minute min second sec"
)
_TIME_WORDS = _parse_word_set("time timestamp ts date datetime epoch t step period tick at")
_BIRTH_WORDS = _parse_word_set("birth born dob birthday birthdate")
_LAG_WORDS = _parse_word_set(
    "prev previous prior past lag lagged history historical hist before pre baseline initial "
    "yesterday planned scheduled expected requested"
)
_OTHER_ENTITY_WORDS = _parse_word_set(
    "parent parents mother father spouse partner husband wife sibling peer neighbour neighbor "
    "competitor comp market list asking"
)
_POST_OUTCOME_WORDS = _parse_word_set(
    "after post final outcome result actual eventual subsequent next future later followup fu "
    "futime follow los exit end ended closed closing paid payout spent response label target"
)
_POST_OUTCOME_STEMS = (
    "cancel", "chargeback", "chargeoff", "collection", "discharg", "expenditure", "predict",
    "reason", "recover", "refund", "repaid", "repay", "resol", "settle", "surviv", "terminat",
    "writeoff",
)  # fmt: skip
_RUNNING_TOTAL_WORDS = _parse_word_set(
    "balance bal outstanding out remaining owed owing unpaid arrears payment payments pymnt pmt "
    "received rec collected fee fees principal prncp billed charged refunded returned used "
    "delivered shipped completed attended"
)
_EVENT_STEMS = ("cens", "dead", "death", "delta", "died", "event", "recur", "relaps", "status")
_FOLLOW_UP_WORDS = _parse_word_set("followup fu follow los os pfs rfs dfs surv survival")
_DURATION_SUFFIXES = ("duration", "time", "elapsed", "stay")
_NON_DURATION_WORDS = _parse_word_set("overtime fulltime parttime daytime nighttime")
_STOP_WORDS = _parse_word_set(
    "is has was did the of in to y x target label class value flag event total overall mean median "
    "avg average num n count amount rate score status type outcome result ind binary log"
)


@lru_cache(maxsize=4096)
def split_words(name: str) -> tuple[str, ...]:
    """Split a snake_case, camelCase or spaced name into lower-case words, dropping digits."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return tuple(re.findall(r"[^\W\d_]+", spaced.replace("#", " no ").lower()))


def is_id_name(name: str) -> bool:
    """Match customer_id, patientid, subject or order_no, but not customer_age or type_id."""
    words = split_words(name)
    if not words or _CATEGORY_WORDS.intersection(words):
        return False
    nouns = _ENTITY_WORDS | _CLUSTER_WORDS
    if (
        words[-1] in _ID_WORDS
        or words[0] in _ID_WORDS
        or any(words[-1] == noun + "id" for noun in nouns)
    ):
        return True
    if len(words) > 1 and words[-1] in _NUMBER_WORDS:
        return words[-2] in nouns
    return len(words) == 1 and words[0] in _ENTITY_WORDS


def is_cluster_name(name: str) -> bool:
    """Match a name such as school or batch, which can be a group or a category."""
    words = split_words(name)
    return len(words) == 1 and words[0] in _CLUSTER_WORDS


def is_label_name(name: str) -> bool:
    """Match a name such as class or status, which can be a label or a valid feature."""
    return not _LABEL_WORDS.isdisjoint(split_words(name)) and not is_lagged_name(name)


def is_category_name(name: str) -> bool:
    return not _CATEGORY_WORDS.isdisjoint(split_words(name))


def is_counter_name(name: str) -> bool:
    words = split_words(name)
    return not name.strip() or (
        bool(words) and (_COUNTER_WORDS | _NUMBER_WORDS - {"name"}).issuperset(words)
    )


def is_calendar_part_name(name: str) -> bool:
    return not _CALENDAR_WORDS.isdisjoint(split_words(name))


def is_time_name(name: str) -> bool:
    words = split_words(name)
    if words == ("t",):
        return len(name.strip()) == 1
    return bool(words) and (
        words[-1] in _TIME_WORDS or (len(words) == 1 and words[0] in _CALENDAR_WORDS)
    )


def is_birth_date_name(name: str) -> bool:
    return not _BIRTH_WORDS.isdisjoint(split_words(name))


def is_lagged_name(name: str) -> bool:
    words = split_words(name)
    is_last_period = "last" in words and not _CALENDAR_WORDS.isdisjoint(
        word.rstrip("s") for word in words
    )
    return is_last_period or "since" in words or not _LAG_WORDS.isdisjoint(words)


def is_post_outcome_name(name: str, target_is_event: bool) -> bool:
    """Match a name such as refund. If `target_is_event`, match durations too: it ends them."""
    words = split_words(name)
    if is_lagged_name(name):
        return False
    is_time_to_event = (
        any(word in ("to", "until") for word in words[1:])
        and words[0].rstrip("s") in _CALENDAR_WORDS
    )
    is_duration = words == ("days",) or any(word.endswith(_DURATION_SUFFIXES) for word in words)
    if (
        target_is_event
        and (is_time_to_event or is_duration)
        and "".join(words) not in _NON_DURATION_WORDS
    ):
        return True
    return any(
        word in _POST_OUTCOME_WORDS or word.startswith(_POST_OUTCOME_STEMS) for word in words
    )


def is_running_total_name(name: str) -> bool:
    """Match an amount such as balance, which keeps changing after a prediction is made."""
    words = split_words(name)
    is_count = not {"num", "number", "count", "n"}.isdisjoint(words)
    return not (_RUNNING_TOTAL_WORDS.isdisjoint(words) or is_count or is_lagged_name(name))


def is_follow_up_name(name: str, target: str) -> bool:
    """Whether `name` and `target` are named like the time and the event of a survival study."""
    words, target_words = split_words(name), split_words(target)
    has_event_target = any(word.startswith(_EVENT_STEMS) for word in target_words)
    is_time = any(word.endswith("time") or word in _FOLLOW_UP_WORDS for word in words)
    is_excluded = is_lagged_name(name) or "".join(words) in _NON_DURATION_WORDS or "age" in words
    return has_event_target and is_time and not is_excluded


def has_affixed_name(name: str, target: str) -> bool:
    """Match an unseparated compound of `target`, such as daysdth for dth."""
    stem = target.lower()
    affixes = {
        affix
        for word in split_words(name)
        for affix in (word.removeprefix(stem), word.removesuffix(stem))
        if 0 < len(affix) < len(word)
    }
    valid_words = _LAG_WORDS | _OTHER_ENTITY_WORDS | {"last"}
    return len(stem) >= 3 and bool(affixes - valid_words) and not is_lagged_name(name)


def is_named_after_target(name: str, target: str) -> bool:
    """Whether `name` has the stem of each content word of `target`, as in churn_score."""
    target_stems = {
        word[:5] for word in split_words(target) if word not in _STOP_WORDS and len(word) > 1
    }
    stems = {word[:5] for word in split_words(name)}
    # Numbered columns, such as pixel_1 and pixel_2, are measurements of one kind.
    is_same_series = split_words(name) == split_words(target)
    is_other_entity = not _OTHER_ENTITY_WORDS.isdisjoint(
        set(split_words(name)) - set(split_words(target))
    )
    return (
        any(len(word) > 2 for word in target_stems)
        and target_stems <= stems
        and not (is_same_series or is_other_entity or is_lagged_name(name))
    )
