"""A text file's bytes: unpacked, in UTF-8, and with ordinary line ends."""

from __future__ import annotations

import bz2
import gzip
import lzma
import re
import zlib
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

from linbench.datasets import memory

_ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252", "gb18030": "GB18030"}
# Accented letters stand among plain ones, and a Chinese character is two bytes that do not.
_CHINESE = re.compile(rb"(?<![A-Za-z\x80-\xff])[\x80-\xff]{2}(?![A-Za-z])")
COPIES = 3  # of the text, while it is decoded and parsed


def read_utf8(path: Path, encoding: str | None) -> tuple[bytes, list[str]]:
    """The text, and a note if its encoding was found to be another."""
    data, notes = _unpacked(path), []
    if encoding:
        try:
            data = data.decode(encoding).encode()
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"--encoding {encoding} does not read this file: {error}") from None
    elif not data.isascii():
        data, name = _decoded(data)
        if name != "UTF-8":
            notes.append(f"Read the file as {name}; --encoding names another.")
    if data.count(b"\0", 0, 100) > 5:
        raise ValueError("this is not a text table, or it needs an --encoding such as utf-16-le")
    if b"\r" in data and re.search(rb"\r(?!\n)", data):
        data = re.sub(rb"\r+\n|\r", b"\n", data)
    return data.removeprefix("\ufeff".encode()), notes


def _unpacked(path: Path) -> bytes:
    memory.require_memory(COPIES * path.stat().st_size, "reading the file")
    openers: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _unzip}
    if path.suffix.lower() not in openers:
        return path.read_bytes()
    most = memory.free_bytes() // COPIES
    try:
        with openers[path.suffix.lower()](path) as file:
            data: bytes = file.read(most)
    except (EOFError, RuntimeError, BadZipFile, lzma.LZMAError, zlib.error) as error:
        raise ValueError(f"this is not a readable {path.suffix} file: {error}") from None
    if len(data) == most:
        raise ValueError(
            f"it unpacks to over {most:,} bytes, which is too much for the free memory"
        )
    return data


def _unzip(path: Path) -> IO[bytes]:
    with ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not re.search("^__MACOSX/|/$", name)]
        if len(names) != 1:
            raise ValueError(f"the archive holds {len(names)} files; unpack it, and name one")
        return archive.open(names[0])


def _decoded(data: bytes) -> tuple[bytes, str]:
    from charset_normalizer import from_bytes

    # The last two decode nearly any bytes, and a table has too few words for the library to judge.
    order = list(_ENCODINGS)
    matches = from_bytes(data, cp_isolation=order, threshold=100, preemptive_behaviour=False)
    found = {name: match for match in matches for name in match.could_be_from_charset}
    if "utf_8" not in found and "gb18030" in found and _CHINESE.search(data):
        order.remove("cp1252")
    for name in order:
        if name in found:
            return str(found[name]).encode(), _ENCODINGS[name]
    raise ValueError(f"this is not text in {', '.join(_ENCODINGS.values())}; name its --encoding")
