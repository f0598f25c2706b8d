"""Whether this replica may write. It is worked out from the clock at each asking, so a hung request to
the API server, or a stalled loop, cannot keep a leader leading."""

import math
import time

COMMIT_GRACE_SECONDS = 15.0


class Leadership:
    def __init__(self, elected: bool) -> None:
        self.elected = elected  # without an election, the only replica always leads
        self._holder = ""
        self._until = -math.inf if elected else math.inf

    @property
    def term(self) -> str | None:
        """Names the present spell of leading, or None. A restarted scheduler starts a new one."""
        return self._holder if time.monotonic() < self._until else None

    @property
    def may_finish_commits(self) -> bool:
        """Stopping at once would leave a gang partly bound, which is worse than a short overlap."""
        return time.monotonic() < self._until + COMMIT_GRACE_SECONDS

    def confirm(self, holder: str, until: float) -> None:
        self._holder, self._until = holder, until

    def lose(self) -> None:
        self._until = min(self._until, time.monotonic())
