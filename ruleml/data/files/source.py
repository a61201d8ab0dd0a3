"""From a path to bytes and text."""

import bz2
import codecs
import gzip
import io
import lzma
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ruleml.data.files.parts import FileError

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# Left to choose among all code pages, the guess confuses Western with Central European text.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252"]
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

    matches = from_bytes(_sample(path), cp_isolation=_ENCODINGS, threshold=1.0)
    names = [match.encoding for match in matches]
    if not names:
        raise FileError("it is not UTF-8, UTF-16 or cp1252 text; name its `encoding`")
    # Its scores are made for prose, and can rank "âˆ’3" above the valid UTF-8 "−3".
    return "utf_8" if names[0] == "cp1252" and "utf_8" in names else names[0]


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
