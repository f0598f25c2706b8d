"""ElasticQuotas are not enforced. Whoever has some must be told, and every command says it in the same words."""

from collections.abc import Collection

from extender.cluster.reasons import Code, Reason, some_of

REMEDY = "A ResourceQuota can stand in for an ElasticQuota's max; for borrowing between teams, use Kueue."


def not_enforced(names: Collection[str]) -> Reason:
    text = f"quotas are not enforced: Gangway ignores ElasticQuota {some_of(names)}"
    return Reason(Code.QUOTA_NOT_ENFORCED, text, {"quotas": len(names)}, REMEDY)
