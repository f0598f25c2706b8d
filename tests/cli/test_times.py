"""Times as people type them. It is Saturday 2 January 2027, 12:40 in New York, where the reader is."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from extender.cli.times import read_duration, read_time, shown
from extender.documents import InputError
from extender.objects.pods import format_time, parse_time

pytestmark = pytest.mark.usefixtures("in_new_york")

NOW = parse_time("2027-01-02T17:40:00Z")


@pytest.mark.parametrize(
    ("text", "utc"),
    [
        ("now", "2027-01-02T17:40"),
        ("+2h", "2027-01-02T19:40"),
        ("now + 1h30m", "2027-01-02T19:10"),
        ("in 2d", "2027-01-04T17:40"),
        ("2027-01-07 09:00 CET", "2027-01-07T08:00"),
        ("2027-01-07 09:00 cet", "2027-01-07T08:00"),
        ("2027-07-07 09:00 CEST", "2027-07-07T07:00"),
        ("2027-01-07T09:00+01:00", "2027-01-07T08:00"),
        ("2027-01-07T09:00:00-08:00", "2027-01-07T17:00"),
        ("2027-01-07T09:00:00Z", "2027-01-07T09:00"),
        ("2027-01-07 09:00 UTC+2", "2027-01-07T07:00"),
        ("2027-01-07 09:00 GMT-05:30", "2027-01-07T14:30"),
        ("2027-01-07 09:00", "2027-01-07T14:00"),
        ("2027-01-07", "2027-01-07T05:00"),
        ("2027/03/04 9:00 GMT", "2027-03-04T09:00"),
        ("Thursday 9:00 Europe/Berlin", "2027-01-07T08:00"),
        ("thu at 9am america/los_angeles", "2027-01-07T17:00"),
        ("Thu, 7 Jan 2027 09:00 +0100", "2027-01-07T08:00"),
        ("tomorrow 18:00", "2027-01-03T23:00"),
        ("tomorrow noon", "2027-01-03T17:00"),
        ("tomorrow 18:00 Asia/Tokyo", "2027-01-04T09:00"),  # it is Sunday there
        ("tomorrow 18:00 +09:00", "2027-01-04T09:00"),
        ("18:00", "2027-01-02T23:00"),
        ("9:00", "2027-01-02T14:00"),  # past, which is for the command to refuse
        ("Sat 8am UTC", "2027-01-09T08:00"),
        ("Sat 8pm UTC", "2027-01-02T20:00"),
        ("7 Jan 9:00", "2027-01-07T14:00"),
        ("1 Jan 9:00", "2027-01-01T14:00"),
        ("13/04/2027 9:00 UTC", "2027-04-13T09:00"),
        ("2027-10-31 02:30 CEST", "2027-10-31T00:30"),
        ("2027-10-31 02:30 CET", "2027-10-31T01:30"),
    ],
)
def test_what_is_clear_is_read(text, utc):
    assert format_time(read_time(text, NOW)) == f"{utc}:00Z"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("03/04", "03/04 is ambiguous"),
        ("03/04/2027 9:00", "03/04/2027 is ambiguous"),
        ("7.2.2027 9:00", "7.2.2027 is ambiguous"),
        ("Thursday 9:00 CST", "CST is ambiguous"),
        ("Thursday 9:00 cst", "CST is ambiguous"),
        ("Thursday 9:00 IST", "IST is ambiguous"),
        ("Thursday 9:00 Europe/Berln", "no zone Europe/Berln"),
        ("2027-07-07 09:00 CET", "CET is not in force on 2027-07-07; write CEST"),
        ("2027-03-28 02:30 Europe/Berlin", "skips 02:30"),
        ("2027-03-14 02:30", "skips 02:30"),
        ("2027-11-07 01:30", "twice on 2027-11-07; write -0400 or -0500"),
        ("Friday 2027-01-07 9:00", "is a Thursday"),
        ("next Thursday 9:00", "'next'"),
        ("Thursday", "no time of day"),
        ("Thursday 9", "no time of day"),
        ("tomorrow", "no time of day"),
        ("March 9:00", "date is not clear"),
        ("tomorrow 2027-01-07 9:00", "date is not clear"),
        ("Monday Tuesday 9:00", "two days"),
        ("2027-01-07T09:00+01:00 UTC", "two zones"),
        ("Thursday 9:00 10:00", "two times"),
        ("Thursday 9am-5pm", "two times"),
        ("2h", "+2h"),
        ("+2", "not a duration"),
        ("2027-13-01 9:00", "not a time"),
        ("2027-01-07 25:00", "not a time"),
        ("2207-01-07 9:00", "ten years"),
        ("soon", "not a time"),
        ("", "not a time"),
    ],
)
def test_what_is_not_is_refused_by_name(text, said):
    with pytest.raises(InputError) as refusal:
        read_time(text, NOW)
    assert said in str(refusal.value)


def test_a_date_with_no_year_comes_after_new_year():
    assert format_time(read_time("7 Jan 9:00 UTC", parse_time("2026-12-20T00:00:00Z"))) == "2027-01-07T09:00:00Z"


PIECES = "Thu tomorrow Jan 29 Feb 2027 0001 - / . : + 9 00 99999999999 pm T Z UTC CET Asia/Tokyo ../x , é ٣ nan h"


@given(st.lists(st.sampled_from([*PIECES.split(), " ", " ", "\0"]), max_size=8).map("".join))
def test_any_text_is_a_time_or_is_refused(text):
    with contextlib.suppress(InputError):
        shown(read_time(text, NOW))


def test_a_duration_needs_its_unit():
    assert [read_duration(text) for text in ("90m", "2d 12h", "4H")] == [5400, 216000, 14400]
    for text in ("4", "1h30", "0h", "-1h", "5ms", "9999d", ""):
        with pytest.raises(InputError, match="not a duration"):
            read_duration(text)


def test_times_are_shown_in_the_readers_zone():
    assert [shown(NOW), shown("2027-07-07T07:00:00Z")] == ["Sat 2027-01-02 12:40 EST", "Wed 2027-07-07 03:00 EDT"]
