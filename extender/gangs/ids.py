"""Short names for what has no UID of its own."""

import hashlib

from extender.gangs.grouping import GangKey


def gang_id(key: GangKey) -> str:
    """It tells gangs of one name apart, and is the same on every replica."""
    return short_id(repr((key.dialect.name, *key[1:])))


def short_id(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=6).hexdigest()
