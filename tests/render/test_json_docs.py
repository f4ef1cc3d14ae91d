import re
from pathlib import Path

from tests.render.samples import make_full_report


def collect_keys(value):
    if isinstance(value, dict):
        return set(value).union(*map(collect_keys, value.values()))
    return set().union(*map(collect_keys, value)) if isinstance(value, list) else set()


def test_the_manual_names_every_key():
    page = (Path(__file__).parents[2] / "docs/json.md").read_text(encoding="utf-8")
    assert collect_keys(make_full_report().to_dict()) - set(re.findall(r"`(\w+)`", page)) == set()
