import pytest

from models.tables.times import parse_recorded_time, parse_time

MARCH_14_0930_UTC = 1_710_408_600 * 10**9


@pytest.mark.parametrize(
    "text",
    [
        "1710408600",
        "1710408600,000",
        "2024-03-14T09:30:00Z",
        "2024-03-14T10:30:00.000000+0100",
        "2024-03-14 04:00-05:30",
        "2024-03-14 09:30:00 UTC",
        "2024-03-14T09:30:00",
        "2024/03/14 9:30",
        "14.03.2024 09:30",
        "3/14/2024 9:30:00 AM",
        "Mar 14, 2024 09:30",
    ],
)
def test_spellings_of_one_moment(text):
    assert parse_time(text) == MARCH_14_0930_UTC


def test_epoch_seconds_keep_every_digit():
    assert parse_time("1710408600.123456789") == MARCH_14_0930_UTC + 123_456_789


def test_times_of_a_capture_whose_clock_was_never_set_can_be_written():
    assert parse_time("12.5") == 12_500_000_000
    assert parse_time("1970-01-01T12:47:03.375Z") == parse_recorded_time("46023,375") == 46_023_375_000_000


def test_a_date_alone_spans_its_day():
    assert parse_time("2024-03-14") == parse_time("3/14/2024 12:00 AM")
    assert parse_time("2024-03-14", end_of_day=True) == parse_time("2024-03-15") - 1000


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("03/04/2024 09:30", "day first or month first"),
        ("1710408600000", "milliseconds"),
        ("46023.375", "spreadsheet's serial date"),
        ("46023,375", "spreadsheet's serial date"),
        ("46023", "spreadsheet's serial date"),
        ("20240314", "a date or epoch seconds"),
        ("1.71E+09", "not a time"),
        ("09:30", "not a time"),
        ("2024-03-14 09:30 CET", "not a time"),
        ("2024-03-14 25:30", "not a time"),
        ("9999-12-31", "outside the years"),
    ],
)
def test_unclear_times_are_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_time(text)
