"""Whether this replica may write. It is worked out from the clock at each asking, so a hung request to
the API server, or a stalled loop, cannot keep a leader leading."""

import asyncio
import math
import time

LONGEST_UNCONFIRMED_SECONDS = 10.0  # a leader that cannot read the Lease stops after this long
COMMIT_GRACE_SECONDS = 15.0


class Leadership:
    def __init__(self, elected: bool) -> None:
        self.elected = elected  # without an election, the only replica always leads
        self.reading_wanted = asyncio.Event()  # set while a Binding waits for the Lease to be read
        self._term = ""
        self._until = -math.inf if elected else math.inf
        self._no_successor_at = -math.inf if elected else math.inf
        self._succeeded = False
        self._reading = asyncio.Event()

    @property
    def term(self) -> str | None:
        """Names the present spell of leading, or None. A restarted scheduler starts a new one."""
        return self._term if time.monotonic() < self._until else None

    @property
    def may_finish_commits(self) -> bool:
        """Stopping at once would leave a gang partly bound. Going on is safe, as `fencing` explains."""
        return time.monotonic() < self._until + COMMIT_GRACE_SECONDS

    async def had_no_successor(self, term: str | None, moment: float) -> bool:
        """Whether nobody had taken over from this term by that moment. Only a later read of the Lease can say."""
        while term == self._term:
            if self._no_successor_at > moment:
                return True
            if self._succeeded or not self.may_finish_commits:
                break
            self.reading_wanted.set()
            await self._reading.wait()
        return False

    def confirm(self, term: str, asked_at: float, until: float) -> None:
        """A read of the Lease, sent at `asked_at`, shows that it is ours."""
        self._term, self._until, self._no_successor_at, self._succeeded = term, until, asked_at, False

    def release(self, asked_at: float) -> None:
        """A read shows that our scheduler gave the Lease up, and that nobody has held it since."""
        self._until, self._no_successor_at = min(self._until, time.monotonic()), asked_at

    def lose(self) -> None:
        self._until, self._succeeded = min(self._until, time.monotonic()), True

    def reading_ended(self) -> None:
        """Called after each attempt to read the Lease, even one that failed."""
        self._reading.set()
        self._reading = asyncio.Event()
