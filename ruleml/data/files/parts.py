"""What every reader takes and gives."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeVar

import pandas as pd

T = TypeVar("T")


class FileError(ValueError):
    """A file is damaged or ambiguous. The message names the place and the remedy."""


@dataclass(frozen=True)
class Options:
    """The user's answers to what a file leaves open; `read_table` documents them."""

    format: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    dayfirst: bool | None = None
    missing: Sequence[str] = ()
    categorical: Sequence[str] = ()
    sheet: str | None = None
    labels: str | int | None = None
    # Rule text names only the categories that it tests, so others need not be new or misspelt.
    all_categories_known: bool = True


@dataclass
class Part:
    """Some or all rows of a file, the roles that it gives its columns, and how it was read.

    The parts of one file share their list of notes.
    """

    frame: pd.DataFrame
    notes: list[str]
    targets: list[str] = field(default_factory=list)
    bag: str | None = None
    weight: str | None = None
    last_is_target: bool = False  # by the custom of the format, if it names no targets


def batches(items: Iterable[T], size: int | None) -> Iterator[list[T]]:
    """Lists of `size` items (all of them for None); no items give one empty list."""
    items = iter(items)
    yield list(islice(items, size))
    while batch := list(islice(items, size)):
        yield batch


def note(notes: list[str], text: str) -> None:
    if text not in notes:
        notes.append(text)


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listed(names: Iterable[object], limit: int = 8) -> str:
    """The first few names, quoted, for a message."""
    names = list(names)
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(repr(name) for name in names[:limit]) + more
