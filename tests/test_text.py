import pytest

from heldout.core.text import format_count, format_names, format_percent, truncate_text


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("", ""),
        ("a", "a"),
        ("ab", "a and b"),
        ("abc", "a, b and c"),
        ("abcde", "a, b, c and 2 more"),
    ],
)
def test_format_names(names, expected):
    assert format_names(list(names), max_count=3) == expected


def test_format_count():
    assert [format_count(n, "row") for n in (0, 1, 1200)] == ["0 rows", "1 row", "1,200 rows"]
    assert format_count(2, "class", "classes") == "2 classes"


def test_format_percent_never_rounds_up_to_100():
    assert [format_percent(share) for share in (0.5, 0.99999, 1)] == ["50%", "99.9%", "100%"]


def test_truncate_text():
    assert [truncate_text(text, 5) for text in ("abcde", "abcdef")] == ["abcde", "ab..."]
