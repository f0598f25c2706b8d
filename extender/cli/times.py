"""Times as people type them, and as they are shown.

dateutil does the reading. It guesses rather than fails, so each text is read under opposite assumptions, and is
refused if the readings differ.
"""

import re
import zoneinfo
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo

from dateutil import parser

from extender.documents import InputError
from extender.objects.lifetimes import parse_duration, usable

_EXAMPLES = "write it as now, +2h, 'tomorrow 18:00', 'Thursday 9:00 Europe/Berlin' or '2027-01-07 09:00 CET'"
_LONGEST_TEXT = 100
_HALF_A_YEAR = timedelta(days=183)
# A place in which each is in force. Those with several meanings, such as CST, IST and BST, are left out.
_ABBREVIATIONS = {
    abbreviation: place
    for abbreviations, place in {
        "UTC": "UTC",
        "GMT": "Etc/GMT",
        "WET WEST": "Europe/Lisbon",
        "CET CEST": "Europe/Berlin",
        "EET EEST": "Europe/Athens",
        "EST EDT": "America/New_York",
        "MST MDT": "America/Denver",
        "PST PDT": "America/Los_Angeles",
        "JST": "Asia/Tokyo",
        "KST": "Asia/Seoul",
        "HKT": "Asia/Hong_Kong",
        "AEST AEDT": "Australia/Sydney",
        "NZST NZDT": "Pacific/Auckland",
    }.items()
    for abbreviation in abbreviations.split()
}
_DAYS_FROM_TODAY = {"yesterday": -1, "today": 0, "tomorrow": 1}
_WORDS = parser.parserinfo()
# They differ in every field that a text may leave out, and any day of a month fits both.
_DEFAULTS = (datetime(2028, 1, 1, 0), datetime(2032, 3, 2, 1))
_TIME_OF_DAY = re.compile(r"(?i)(?<![\d:+-])\d+(?::\d+)+(?: ?[ap]m)?|(?<![\d:])\d+ ?[ap]m")
_DAY_AND_MONTH = re.compile(r"(?<![\d/.:-])\d{1,2}[/.-]\d{1,2}(?![\d:])[/.\d-]*")


def read_time(text: str, now: float) -> float:
    """With no zone it is the reader's own. The result may be past."""
    text = " ".join(text.split())
    if text.lower() == "now":
        return now
    try:
        if found := re.fullmatch(r"(?:now ?\+|\+|in ) ?(.*)", text.lower()):
            return now + read_duration(found[1])
        if len(text) > _LONGEST_TEXT:
            raise ValueError
        if parse_duration(text) and text[-1].isalpha():  # dateutil would take 2h for two o'clock
            raise InputError(f"write +{text} for that long from now, or a time of day such as 9:00")
        if (moment := _read(text, now)) > now and not usable(moment - now):
            raise InputError("it is over ten years away")
        return max(moment, 0)
    except InputError as error:
        raise InputError(f"{text!r:.100}: {error}") from None
    except (ValueError, ArithmeticError):
        raise InputError(f"{text!r:.100} is not a time; {_EXAMPLES}") from None


def read_duration(text: str) -> float:
    """Unlike in an annotation, a bare number is no seconds: whoever types `--for 4` means something else."""
    packed = text.replace(" ", "").lower()
    seconds = usable(parse_duration(packed)) if packed[-1:].isalpha() else None
    if seconds is None or seconds < 1:
        raise InputError(f"{text!r:.100} is not a duration such as 90m, 4h or 2d12h, from a second to ten years")
    return seconds


def shown(moment: float | str) -> str:
    """In the reader's zone."""
    local = datetime.fromtimestamp(moment, UTC) if not isinstance(moment, str) else datetime.fromisoformat(moment)
    return f"{local.astimezone():%a %Y-%m-%d %H:%M %Z}"


def _read(text: str, now: float) -> float:
    *words, last = text.replace(",", " ").split()
    abbreviation = last.upper() if last.upper() in _ABBREVIATIONS else ""
    zone: tzinfo | None = _zone(_ABBREVIATIONS.get(abbreviation, last))
    words += [last] * (zone is None)
    if vague := {"next", "this", "last"}.intersection(map(str.lower, words)):
        raise InputError(f"people differ on what {min(vague)!r} means; leave it out, or give the date")
    days = [word for word in words if word.lower() in _DAYS_FROM_TODAY or _WORDS.weekday(word) is not None]
    first, second = _readings(" ".join(word for word in words if word not in days))
    if len(days) > 1 or (zone and first.tzinfo):
        raise InputError(f"it names two {'days' if len(days) > 1 else 'zones'}")
    zone = zone or first.tzinfo
    wall = _wall_time(first, second, "".join(days), datetime.fromtimestamp(now, zone).replace(tzinfo=None))
    return _moment(wall, zone, abbreviation)


def _zone(word: str) -> tzinfo | None:
    if not re.fullmatch(r"UTC|[A-Za-z]+/[A-Za-z][-+\w/]*", word):
        return None
    if name := next((each for each in zoneinfo.available_timezones() if each.lower() == word.lower()), None):
        return zoneinfo.ZoneInfo(name)
    raise InputError(f"there is no zone {word}; name one such as Europe/Berlin, or an offset such as +01:00")


def _offset(name: str | None, seconds: int | None) -> tzinfo | None:
    if name and name != "UTC":
        raise InputError(f"{name} is ambiguous, or no zone; name one such as America/Chicago, or an offset as -06:00")
    return None if seconds is None else timezone(timedelta(seconds=seconds))


def _readings(text: str) -> tuple[datetime, datetime]:
    """Two, which agree in just the fields that the text gives."""
    # dateutil would take UTC+2 as POSIX does, for two hours west.
    text = re.sub(r"(?i)(UTC|GMT)(?=[+-]\d)", "", text)
    text = re.sub(r"(?i)\bnoon\b", "12:00", text)
    text = re.sub(r"(?i)(?<= )[a-z]{1,3}[sd]t$", lambda zone: zone[0].upper(), text)  # it knows a zone by its capitals
    if len(_TIME_OF_DAY.findall(text)) > 1:  # it would take the last
        raise InputError("it names two times; give the start alone")
    if not text:
        return _DEFAULTS
    first, second = (parser.parse(text, default=each, tzinfos=_offset) for each in _DEFAULTS)
    found = _DAY_AND_MONTH.search(text)
    if found and first != parser.parse(text, default=_DEFAULTS[0], tzinfos=_offset, dayfirst=True):
        raise InputError(f"{found[0]} is ambiguous, as the day or the month may come first; write YYYY-MM-DD")
    return first, second


def _wall_time(first: datetime, second: datetime, day_word: str, now: datetime) -> datetime:
    given = {field for field in ("year", "month", "day", "hour") if getattr(first, field) == getattr(second, field)}
    if "hour" not in given and given != {"year", "month", "day"}:
        raise InputError("it has no time of day; add one such as 9:00 or 9am")
    at: time = first.time()
    weekday, ahead = _WORDS.weekday(day_word), _DAYS_FROM_TODAY.get(day_word.lower())
    if given == {"hour"}:
        wall = datetime.combine(now + timedelta((ahead or 0) if weekday is None else (weekday - now.weekday()) % 7), at)
        return wall + timedelta(7) if weekday is not None and wall < now else wall
    if not given >= {"month", "day"} or ahead is not None:
        raise InputError(f"its date is not clear; {_EXAMPLES}")
    day: date = first.date()
    if "year" not in given:  # in December, 7 January is to come; on 8 January it is past, and not a year away
        year = now.year + (first.replace(tzinfo=None) < _in_leap_year(now) - _HALF_A_YEAR)
        day = day.replace(year=year)
    if weekday not in (None, day.weekday()):
        raise InputError(f"{day} is a {day:%A}")
    return datetime.combine(day, at)


def _in_leap_year(moment: datetime) -> datetime:
    return moment.replace(year=_DEFAULTS[0].year)


def _moment(wall: datetime, zone: tzinfo | None, abbreviation: str) -> float:
    """Where clocks change, a wall time comes twice or never."""
    either = {wall.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1)}
    placed = [datetime.fromtimestamp(each, UTC).astimezone(zone) for each in sorted(either)]
    real = [each for each in placed if each.replace(tzinfo=None) == wall]
    if not real:
        raise InputError(f"a change of the clocks skips {wall:%H:%M} on {wall.date()}")
    meant = [each for each in real if abbreviation in ("", each.tzname())]
    if not meant:
        raise InputError(f"{abbreviation} is not in force on {wall.date()}; write {real[0].tzname()}, or an offset")
    if len(meant) > 1:
        offsets = " or ".join(f"{each:%z}" for each in meant)
        raise InputError(f"a change of the clocks brings {wall:%H:%M} twice on {wall.date()}; write {offsets}")
    return meant[0].timestamp()
