"""Small phrases that reasons, events and commands share."""

from collections.abc import Collection

from extender.objects.reasons import some_of


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def members_that(names: Collection[str], of_one: str = "", of_several: str = "") -> str:
    """As in "member a is" or "members a, b are"."""
    noun, verb = ("member", of_one) if len(names) == 1 else ("members", of_several)
    return f"{noun} {some_of(names)} {verb}".rstrip()
