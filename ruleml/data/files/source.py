"""From a path to bytes and text."""

import bz2
import codecs
import gzip
import io
import lzma
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ruleml.data.files.parts import FileError

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# Left to choose among all code pages, the guess confuses Western with Central European text.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_BLOCK = 1 << 20


def uncompressed_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in _OPENERS else path


def open_bytes(path: Path) -> io.BufferedReader:
    return _OPENERS.get(path.suffix.lower(), open)(path, "rb")


def open_text(path: Path, encoding: str | None) -> tuple[io.TextIOWrapper, list[str]]:
    """The file as text with "\\n" line ends, and a note if its encoding is not UTF-8."""
    try:
        name = codecs.lookup(encoding or _guess_encoding(path)).name
        text = io.TextIOWrapper(open_bytes(path), "utf-8-sig" if name == "utf-8" else name)
    except LookupError:
        raise FileError(f"{encoding!r} is not an encoding; try utf-8 or cp1252") from None
    return text, [] if name.startswith("utf-8") else [f"encoding {name}"]


def _guess_encoding(path: Path) -> str:
    from charset_normalizer import from_bytes

    # Its scores are made for prose, and rank "âˆ’3" above "−3". With one character to score, it
    # goes by the byte-order mark and by which encodings can decode the whole sample.
    match = from_bytes(
        _sample(path), steps=1, chunk_size=1, threshold=math.inf, cp_isolation=_ENCODINGS
    ).best()
    if match is None:
        raise FileError("it is not UTF-8, UTF-16 or cp1252 text; name its `encoding`")
    return match.encoding


def _sample(path: Path) -> bytes:
    """The first block that is not plain ASCII, as the file may not fit in memory."""
    with open_bytes(path) as stream:
        sample = block = stream.read(_BLOCK)
        while block and block.isascii():
            block = stream.read(_BLOCK)
        tail = bytearray(block[-1:])
        while tail and tail[-1] >= 0x80 and (more := stream.read(4)):  # finish the character
            tail += more
        return block + tail[1:] if block else sample
