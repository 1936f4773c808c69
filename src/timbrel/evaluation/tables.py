"""Text tables as people save them: any separator, with titles, a header or blank lines."""

import csv
import io
import os
import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import webencodings

from timbrel.errors import CorpusError

LARGEST_FILE = 2 << 30
SEPARATORS = "\t;|, "
SAMPLE_ROWS = 200
MOST_TITLE_ROWS = 10

LABELS = {
    **dict.fromkeys("1 +1 1.0 1,0 target tgt true t yes y same genuine client".split(), True),
    **dict.fromkeys(
        "0 -1 0.0 0,0 nontarget non-target non_target imp impostor imposter false f no n "
        "different".split(),
        False,
    ),
}
HEADINGS = {
    heading: role
    for role, headings in {
        "model": "speaker model modelid enrol enroll enrolment enrollment enrollid claimed "
        "reference ref file1 path1 utt1 wav1 audio1",
        "probe": "probe test testid segment segmentid trial utterance utt query file2 path2 utt2 "
        "wav2 audio2",
        "score": "score scores llr similarity cosine",
        "raw": "raw",
        "label": "label labels target istarget targettype key same truth groundtruth class",
    }.items()
    for heading in headings.split()
}
_NUMBER = re.compile(r"[-+]?(?:(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?|inf|infinity|nan)", re.I)
_FORMULA_STARTS = ("=", "+", "-", "@")


class Table(NamedTuple):
    name: str
    roles: list[str | None] | None  # of each column, if there is a header
    lines: Sequence[int]
    columns: Sequence[Sequence[str]]

    def error(self, row: int, problem: str) -> CorpusError:
        return CorpusError(f"{self.name}, line {self.lines[row]}: {problem}")


def read_text(path: str | os.PathLike[str]) -> str:
    try:
        if os.path.getsize(path) > LARGEST_FILE:
            raise CorpusError(f"{path}: it is over the limit of {LARGEST_FILE >> 30} GB")
        text, _ = webencodings.decode(Path(path).read_bytes(), "utf-8", errors="strict")
    except OSError as error:
        raise CorpusError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise CorpusError(f"{path}: it is not UTF-8 or UTF-16 text; save it as UTF-8") from None
    if "\0" in text:
        raise CorpusError(f"{path}: it holds NUL characters; save it as UTF-8 text")
    return unicodedata.normalize("NFC", text)


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a cell as a formula."""
    return f"'{cell}" if cell.lstrip("'").startswith(_FORMULA_STARTS) else cell


def from_text(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and cell.lstrip("'").startswith(_FORMULA_STARTS) else cell


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    text = text.replace("\N{MINUS SIGN}", "-")
    if separator == " ":
        text = text.replace("\t", " ").replace("\xa0", " ")
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")  # a StringIO is 4 times the size
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    stripped = lru_cache(1 << 16)(str.strip)  # so a name that recurs is held once
    for cells in reader:
        cells = list(map(stripped, cells))
        while cells and not cells[-1]:
            cells.pop()
        if cells and not cells[0].startswith("# "):
            yield reader.line_num, cells


def _values(cells: list[str]) -> int:
    return sum(is_number(cell) or cell.lower() in LABELS for cell in cells)


def _roles(cells: list[str]) -> list[str | None]:
    return [HEADINGS.get(re.sub(r"\W|_", "", cell.lower())) for cell in cells]


def _is_header(cells: list[str]) -> bool:
    named = sum(role is not None for role in _roles(cells))
    return not any(map(is_number, cells)) and (named >= 2 or not _values(cells))


def _separator(text: str) -> str:
    """The one that sets most numbers and labels apart in rows of one width."""

    def merit(separator: str) -> tuple[int, int, int]:
        rows = [cells for _, cells in islice(_rows(start, separator), SAMPLE_ROWS)]
        rows = [cells for cells in rows if len(cells) > 1 and _values(cells)]
        width, count = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
        # Tabs, semicolons and bars are never accidents, as commas and spaces can be.
        sure = count * 2 > len(rows) and separator in "\t;|"
        return count, sure, sum(map(_values, rows)) * 100 + width

    start = text[:100_000]
    return max(SEPARATORS, key=merit)


def read_table(path: str | os.PathLike[str]) -> Table:
    """Rows of one width, each with at least one number or label."""
    text = read_text(path)
    try:
        return _table(str(path), _rows(text, _separator(text)))
    except csv.Error as error:
        raise CorpusError(f"{path}: it is not a table: {error}") from None


def _table(name: str, rest: Iterator[tuple[int, list[str]]]) -> Table:
    rows = list(islice(rest, SAMPLE_ROWS))
    widths = Counter(len(cells) for _, cells in rows[::-1] if _values(cells))
    width = widths.most_common(1)[0][0] if widths else 0
    header, titles = None, 0
    for index, (_, cells) in enumerate(rows[:MOST_TITLE_ROWS]):
        if _is_header(cells):
            titles = index + 1
            header = cells if len(cells) == width and any(_roles(cells)) else header
        elif len(cells) == width:
            break
    # What is left of the top may be a title with a number in it, or a damaged first row.
    while titles < len(rows) and len(cells := rows[titles][1]) != width:
        if header or any(cell.lower() in LABELS or "." in cell for cell in cells):
            break
        titles += 1
    lines, every_cell = array("q"), []
    for line, cells in chain(rows[titles:], rest) if width > 1 else ():
        if len(cells) != width:
            raise CorpusError(f"{name}, line {line}: expected {width} fields, got {len(cells)}")
        if cells != header:
            lines.append(line)
            every_cell += cells
    if not lines:
        raise CorpusError(f"{name}: it holds no rows with a score or a label")
    columns = [every_cell[column::width] for column in range(width)]
    return Table(name, _roles(header) if header else None, lines, columns)
