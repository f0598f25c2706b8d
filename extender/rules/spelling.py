"""Selectors as a reason spells them: in kubectl's syntax, and short however long they are."""

from extender.objects.reasons import some_of
from extender.objects.selectors import NODE_NAME, NOTHING, PodTerm, Requirement

MOST_VALUES = 8


def spelled(requirement: Requirement) -> str:
    key, values = requirement.key, some_of(requirement.values, MOST_VALUES)
    key = "metadata.name" if key == NODE_NAME else key
    single = len(requirement.values) == 1
    return {
        "In": f"{key}={values}" if single else f"{key} in ({values})",
        "NotIn": f"{key}!={values}" if single else f"{key} notin ({values})",
        "Exists": f"the label {key}",
        "DoesNotExist": f"{key} unset",
        "Gt": f"{key}>{values}",
        "Lt": f"{key}<{values}",
    }.get(requirement.operator, f"{key} {requirement.operator} {values}")


def selected_labels(*terms: PodTerm) -> str:
    """Words to follow "pod" or "pods", for those that all the terms select."""
    requirements = {each for term in terms for each in term.selector}
    if requirements.issuperset(NOTHING):
        return "that a term with no labelSelector matches"
    return f"with {some_of(map(spelled, requirements))}" if requirements else "with any labels"
