"""CSV files as people and spreadsheets save them.

The header is found by its column names, which settles the delimiter and skips any title above it. A value that
could be read two ways is an error, never a guess.
"""

import csv
import io
import logging
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice

from extender.documents import InputError

Note = Callable[[str], None]
"""Is told of whatever in a file is passed over."""
LOG: Note = logging.getLogger(__name__).warning

_DELIMITERS = ",;\t|"
_MOST_TITLE_ROWS = 50
_LARGEST = 10**15
_NO_VALUE = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_MINUS_SIGNS = ("-", "\u2212")
_TOTALS = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)
_PLAIN = re.compile(r"\+?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,. '_\u00a0\u202f\u2019])\d{3}(\1\d{3})*(?!\1)([.,]\d+)?")


@dataclass(frozen=True, slots=True)
class Row:
    source: str
    line: int
    cells: dict[str, str]
    delimiter: str

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.source}: line {self.line}: {problem}")

    def text(self, column: str) -> str:
        """Empty if the column or its value is missing."""
        value = self.cells.get(column, "")
        return "" if value.lower() in _NO_VALUE else value

    def first(self, columns: Sequence[str]) -> str:
        return next(filter(None, map(self.text, columns)), "")

    def truth(self, column: str) -> bool:
        """False if the column or its value is missing."""
        value = self.text(column)
        # A column of ones and zeros that has gaps is often saved as fractions.
        word = re.sub(r"(?<=^[01])[.,]0{1,2}$", "", value.removeprefix("'").lower())
        if value and word not in _TRUTHS:
            raise self.error(f"{column} is {value!r:.40}; it must be true or false, yes or no, or 1 or 0")
        return _TRUTHS.get(word, False)

    def number(self, column: str, *, whole: bool = True, signed: bool = False) -> Decimal:
        value = self.cells.get(column, "")
        bare = value.removeprefix("'")
        negative = signed and bare.startswith(_MINUS_SIGNS) and not bare.startswith("+", 1)
        digits = self._without_grouping(column, bare[1:] if negative else bare, whole)
        number = Decimal(digits) if _PLAIN.fullmatch(digits) else None
        if number is not None and number > _LARGEST:
            raise self.error(f"{column} is {value:.40}, which is too large")
        if number is None or (whole and number % 1):
            kind = "a whole number" if whole else "a number"
            bound = "" if signed else ", 0 or more,"
            raise self.error(f"{column} is {value!r:.40}; it must be {kind}{bound} with no unit")
        return -number if negative else number

    def _without_grouping(self, column: str, value: str, whole: bool) -> str:
        decimal_comma = self.delimiter != ","
        grouped = _GROUPED.fullmatch(value)
        if not grouped:
            return value.replace(",", ".") if decimal_comma else value
        separator, more_groups, fraction = grouped.groups()
        if not more_groups and not fraction:
            if separator == "." and not whole and not decimal_comma:
                return value
            if separator == "." or (separator == "," and decimal_comma):
                raise self.error(
                    f"{column} is {value}, which may mean thousands or a fraction; "
                    "save the file without thousands separators"
                )
        return value.replace(separator, "").replace(",", ".")


@dataclass(frozen=True, slots=True)
class Table:
    source: str
    columns: list[str]  # folded to snake_case
    rows: list[Row]

    def unread(self, read: Collection[str]) -> list[str]:
        """The other columns that have a value."""
        others = (name for name in self.columns if name and name not in read)
        return [name for name in others if any(row.text(name) for row in self.rows)]

    def refuse_totals(self, name_column: str) -> None:
        for row in self.rows:
            if _TOTALS.fullmatch(row.text(name_column if name_column in self.columns else self.columns[0])):
                raise row.error("looks like a row of totals; remove it")

    def note_unread(self, read: Collection[str], note: Note) -> None:
        if unread := self.unread(read):
            note(f"{self.source}: columns that are not read: {', '.join(unread):.400}")

    def refuse_lookalikes(self, read: Collection[str], lookalikes: Mapping[str, str]) -> None:
        """For optional columns whose default would change the result, a pattern of the names that may mean them."""
        for name in self.unread(read):
            for meant, pattern in lookalikes.items():
                if meant not in self.columns and re.fullmatch(pattern, name):
                    raise InputError(
                        f"{self.source}: the column {name:.80} is not read; if it means {meant}, rename it, "
                        "and if not, remove it"
                    )


def parse_table(text: str, source: str, required: Sequence[str], *alternatives: Sequence[str]) -> Table:
    """The rows under the header that has all the required columns, or failing that, all of an alternative."""
    text = text.rstrip("\x1a")
    delimiter, header_line, columns = _find_header(text, source, required, alternatives)
    rows = []
    for line, cells in _records(text, delimiter, source, strict=True):
        if line <= header_line or not any(cells) or cells[0].startswith(("#", "```")) or _names(cells) == columns:
            continue
        row = Row(source, line, dict.fromkeys(columns, "") | dict(zip(columns, cells, strict=False)), delimiter)
        if any(cell for position, cell in enumerate(cells) if not any(columns[position:])):
            raise row.error(f"has more values than the header has columns; quote any that holds {delimiter!r}")
        rows.append(row)
    if not rows:
        raise InputError(f"{source}: has a header but no rows")
    return Table(source, columns, rows)


def note_rows(remarks: Mapping[str, Sequence[Row]], note: Note) -> None:
    """Each remark once, with the jobs that it is true of."""
    for remark, rows in remarks.items():
        note(f"{rows[0].source}: jobs {remark}: {len(rows):,}, the first on line {rows[0].line}")


def _find_header(
    text: str, source: str, required: Sequence[str], alternatives: Sequence[Sequence[str]]
) -> tuple[str, int, list[str]]:
    candidates = [
        (delimiter, line, _names(cells))
        for delimiter in _DELIMITERS
        for line, cells in islice(_records(text, delimiter, source, strict=False), _MOST_TITLE_ROWS)
    ]
    for wanted in (required, *alternatives):
        # Of the delimiters that would do, the right one gives the most columns.
        if found := [each for each in candidates if set(wanted) <= set(each[2])]:
            _, line, columns = header = max(found, key=lambda each: (-each[1], len(each[2])))
            if twice := [name for name in columns if name and columns.count(name) > 1]:
                raise InputError(f"{source}: line {line}: the column {twice[0]} appears twice")
            return header
    absent = ([name for name in required if name not in columns] for *_, columns in candidates)
    missing = min(absent, key=len, default=required)
    raise InputError(f"{source}: no column {', '.join(missing)}; the header needs {', '.join(required)}")


def _records(text: str, delimiter: str, source: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each record with the line on which it starts."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield line, [cell.strip().strip("\ufeff\u200b") for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise InputError(f"{source}: line {line}: not valid CSV ({error}); check its quotes") from None


def _names(cells: Sequence[str]) -> list[str]:
    return ["_".join(re.findall(r"[^\W_]+", cell.lower())) for cell in cells]
