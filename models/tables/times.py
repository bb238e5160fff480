"""Times as people write them in a table."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

from models.tables.reader import quoted

_NANOSECONDS = 1_000_000_000
_LATEST = 9_000_000_000 * _NANOSECONDS  # in the year 2255, near the end of 64 bits
_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)
_EXAMPLE = "ISO 8601, such as 2025-03-04T09:30:00+01:00"
_ADVICE = f"write epoch seconds or {_EXAMPLE}"
_SERIAL_DATES = range(25_569, 73_051)  # the years 1970 to 2099

_EPOCH_SECONDS = re.compile(r"\d{1,30}([.,]\d*)?")
_COMPACT_DATE = re.compile(r"(19[7-9]|20\d)\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
_DATE_AND_CLOCK = re.compile(
    r"(?P<date>.{6,20}?)(?:(?:T|,? +)(?P<clock>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?P<half>AM|PM)?"
    r" ?(?:Z|UTC|GMT)?(?P<offset>[+-]\d\d(?::?\d\d)?)?)?",
    re.IGNORECASE,
)
_DATE_FORMATS = (
    "%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y",
    "%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y",
)  # fmt: skip


def parse_time(text: str, end_of_day: bool = False) -> int:
    """As `parse_recorded_time`, but refuses a number that more likely stands for a date than for 1970."""
    nanoseconds = parse_recorded_time(text, end_of_day)
    if _EPOCH_SECONDS.fullmatch(text):
        if nanoseconds // _NANOSECONDS in _SERIAL_DATES:
            raise ValueError(f"{quoted(text)} looks like a spreadsheet's serial date; write {_EXAMPLE}")
        if _COMPACT_DATE.fullmatch(text):
            raise ValueError(f"{quoted(text)} could be a date or epoch seconds in 1970; write {_EXAMPLE}")
    return nanoseconds


def parse_recorded_time(text: str, end_of_day: bool = False) -> int:
    """Nanoseconds since the epoch, or ValueError. A time with no zone is UTC.

    A date alone stands for its first moment or, with `end_of_day`, its last.
    """
    if _EPOCH_SECONDS.fullmatch(text):
        nanoseconds = int(Decimal(text.replace(",", ".")) * _NANOSECONDS)
        if nanoseconds > _LATEST:
            raise ValueError(f"{quoted(text)} is too large for epoch seconds; is it in milliseconds?")
        return nanoseconds
    nanoseconds = (_parse_moment(text, end_of_day) - _EPOCH) // _MICROSECOND * 1000
    if not 0 <= nanoseconds <= _LATEST:
        raise ValueError(f"{quoted(text)} is outside the years 1970 to 2254")
    return nanoseconds


def moment(nanoseconds: int) -> datetime:
    """In UTC, rounded down to a microsecond."""
    return _EPOCH + nanoseconds // 1000 * _MICROSECOND


def _parse_moment(text: str, end_of_day: bool) -> datetime:
    parts = _DATE_AND_CLOCK.fullmatch(text)
    dates = _readings(parts["date"]) if parts else set()
    if len(dates) > 1:
        raise ValueError(f"{quoted(text)} could be day first or month first; {_ADVICE}")
    if parts and dates:
        hour, _, rest = (parts["clock"] or ("23:59:59.999999" if end_of_day else "0:00")).partition(":")
        hours = int(hour) % 12 + 12 * (parts["half"].upper() == "PM") if parts["half"] else int(hour)
        with suppress(ValueError):
            return datetime.fromisoformat(f"{dates.pop()}T{hours:02}:{rest}{parts['offset'] or 'Z'}")
    raise ValueError(f"{quoted(text)} is not a time; {_ADVICE}")


def _readings(text: str) -> set[date]:
    """Every date that `text` could mean."""
    with suppress(ValueError):
        return {date.fromisoformat(text)}
    dates = set()
    for date_format in _DATE_FORMATS:
        with suppress(ValueError):
            dates.add(datetime.strptime(text, date_format).date())
    return dates
