"""Find a text file's separator and header from its first lines."""

from __future__ import annotations

import io
import re
from dataclasses import dataclass, replace
from itertools import islice

from linbench.datasets.files.header import HEAD_ROWS, Header, find_header, usual_width
from linbench.datasets.files.rows import CELL_END, plain_rows
from linbench.datasets.options import ReadingOptions
from linbench.datasets.spelling import PLAIN, is_word, number

SEPARATORS = (",", ";", "\t", "|", " ")
HEAD_BYTES = 100_000  # enough of a wide file, once it holds 20 rows


@dataclass(frozen=True)
class Layout:
    separator: str
    header: Header
    sample: list[list[str]]  # the first rows of data that are not empty
    width: int  # of most of those
    head: bytes  # the first lines of the file
    head_rows: int


def find_layout(text: bytes, options: ReadingOptions) -> Layout:
    head = b""
    for count, line in enumerate(islice(io.BytesIO(text), HEAD_ROWS)):
        if count > 20 and len(head) > HEAD_BYTES:
            break
        head += line
    if not head.strip():
        raise ValueError("the file is empty")
    present = [mark for mark in SEPARATORS if mark.encode() in head]
    if options.predicts and options.names_target([head.splitlines()[0].decode().strip('"')]):
        present = [mark for mark in SEPARATORS if mark not in present][:1]  # it is the only column
    candidates = [options.separator] if options.separator else present or [","]
    return max((_layout(head, mark, options) for mark in candidates), key=_merit)


def _layout(head: bytes, separator: str, options: ReadingOptions) -> Layout:
    rows = [row.split(CELL_END) for row in plain_rows(head, separator)]
    header = find_header(rows, options)
    sample = [row for row in rows[header.start :] if "".join(row).strip()]
    width = usual_width(sample or [header.names])
    if header.names[0] == "#" and len(header.names) == width + 1:  # as np.savetxt writes it
        header = replace(header, names=header.names[1:])
    if len(header.names) == width - 1 and _start_with_names(sample, separator, head):
        header = replace(header, names=["", *header.names])  # R gives its row names no header
    return Layout(separator, header, sample, width, head, len(rows))


def _start_with_names(sample: list[list[str]], separator: str, head: bytes) -> bool:
    """Between commas, only quotes tell a name from the first half of a number."""
    names = [row[0] for row in sample]
    if len(set(names)) < max(2, len(names)) or not any(row[-1].strip() for row in sample):
        return False
    counts_up = names == [str(count) for count in range(1, len(names) + 1)]
    are_quoted = f'\n"{names[0]}"{separator}'.encode() in head
    return are_quoted or counts_up and separator != ","


def _merit(layout: Layout) -> tuple[int, ...]:
    # Titles and names have spaces in them, so a space separates only where nothing else does.
    punctuation = layout.separator != " "
    named = layout.header.has_target
    even = layout.width == len(layout.header.names) > 1
    splits_numbers = not any(_is_several_numbers(cell) for row in layout.sample[:3] for cell in row)
    words = sum(map(is_word, layout.header.names))
    return (
        named and punctuation and layout.width > 1,
        even,
        named,
        splits_numbers,
        punctuation,
        words,
    )


def _is_several_numbers(cell: str) -> bool:
    cell = cell.strip()
    if re.match(number("."), cell) or re.match(number(","), cell):
        return False
    return all(PLAIN.fullmatch(part) for part in re.split(r"[,;|\s]+", cell))
