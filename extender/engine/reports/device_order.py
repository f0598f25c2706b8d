"""The order in which devices are listed."""

import re

from extender.objects.quantity import DRA_PREFIX

_OTHER_ACCELERATORS = re.compile(r"/(mig-.*|gpu\.shared|[dmnt]pu|dcu|neuron|gaudi|ascend.*|i915|xe)$", re.IGNORECASE)


def device_order(resource: str) -> int:
    """GPUs first, then other accelerators, then what serves them, such as network adapters."""
    if resource.endswith("/gpu") or resource.startswith(f"{DRA_PREFIX}gpu."):
        return 0
    return 1 if _OTHER_ACCELERATORS.search(resource) else 2
