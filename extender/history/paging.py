"""How a namespace's detail grows, is cut into pages, and goes."""

import zlib
from collections import deque
from collections.abc import Container, Generator, Iterable
from typing import NamedTuple

from extender.history.records import lines_in
from extender.history.stored import HEAD_NAME, Head, PageNote
from extender.history.totals import DAY

PAGE_BYTES = 48 << 10  # of gzip, which is 64 KiB as stored
NAMESPACE_BYTES = 8 << 20  # of pages as stored, as is the next
CLUSTER_BYTES = 128 << 20
MOST_BYTES_A_WRITE = 192 << 10
MOST_UNSENT_BYTES = 4 << 20  # in a namespace
_PAGES_IN_A_LIFETIME = 5  # at least, so that a quiet namespace's detail expires too
_LINES_PER_STEP = 50
_GZIP = 31


class Batch(NamedTuple):
    """Gzip streams that are joined are one stream, so adding a batch to a head needs no unpacking."""

    at: float
    detail: bytes


class Unsent:
    def __init__(self) -> None:
        self.batches: deque[Batch] = deque()
        self.dropped_until = 0.0
        self._size = 0

    def add(self, batch: Batch) -> None:
        self.batches.append(batch)
        self._size += len(batch.detail)
        while self._size > MOST_UNSENT_BYTES:
            self._drop_oldest()

    def drop_before(self, moment: float) -> None:
        while self.batches and self.batches[0].at < moment:
            self._drop_oldest()

    def for_one_write(self) -> list[Batch]:
        taken, size = list[Batch](), 0
        for batch in self.batches:
            if (size := size + len(batch.detail)) > MOST_BYTES_A_WRITE and taken:
                break
            taken.append(batch)
        return taken

    def sent(self, count: int) -> None:
        for _ in range(count):
            self._size -= len(self.batches.popleft().detail)

    def _drop_oldest(self) -> None:
        self.dropped_until = self.batches[0].at
        self.sent(1)


def packed(lines: Iterable[bytes]) -> Generator[int, None, bytes]:
    packer, pieces = zlib.compressobj(wbits=_GZIP), []
    for number, line in enumerate(lines, 1):
        pieces.append(packer.compress(line))
        if number % _LINES_PER_STEP == 0:
            yield _LINES_PER_STEP
    return b"".join((*pieces, packer.flush()))


def page_span(days: float) -> float:
    """The longest time that one page covers."""
    return days * DAY / _PAGES_IN_A_LIFETIME


def page_due(head: Head, days: float) -> PageNote | None:
    """The page that its detail must become before more is added. Every writer comes to the same one."""
    through = head.totals.through
    if head.detail and (len(head.detail) >= PAGE_BYTES or through >= head.detail_since + page_span(days)):
        return PageNote(name=f"{HEAD_NAME}-{round(through * 1000)}", until=through, size=len(head.detail) * 4 // 3)
    return None


def with_page(head: Head, page: PageNote) -> Head:
    return head.model_copy(update={"pages": [*head.pages, page], "detail": b"", "detail_since": 0})


def without_pages(head: Head, deleted: Container[str]) -> Head:
    cut = max([head.cut_before, *(page.until for page in head.pages if page.name in deleted)])
    return head.model_copy(update={"pages": [it for it in head.pages if it.name not in deleted], "cut_before": cut})


def with_batches(head: Head, batches: list[Batch]) -> Generator[int, None, Head]:
    if not batches:
        return head
    detail = b"".join((head.detail, *(batch.detail for batch in batches)))
    if len(detail) >= PAGE_BYTES:  # small batches pack badly
        detail = yield from packed(line + b"\n" for line in lines_in(detail, "the newest history"))
    return head.model_copy(update={"detail": detail, "detail_since": head.detail_since or batches[0].at})
