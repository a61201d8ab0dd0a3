"""Where things go: results to stdout or a file, messages and progress to stderr."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO, TypeVar

import typer

from ruleml.data.atomic import replacing

T = TypeVar("T")

PICTURES = (".png", ".svg", ".pdf", ".dot")
PAGES = (".html", ".htm")


def say(message: str) -> None:
    print(message, file=sys.stderr)


def progress(items: Iterable[T], what: str, total: int | None = None) -> Iterable[T]:
    """`items`, with a bar while stderr is a terminal. With no total, the bar only pulses."""
    if not sys.stderr.isatty():
        return items
    return _tracked(items, what, total)


def _tracked(items: Iterable[T], what: str, total: int | None) -> Iterator[T]:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield from bar.track(items, total, description=what)


def data_path(path: Path) -> Path:
    return Path("/dev/stdin") if str(path) == "-" else path


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work is done, to write over an input or twice to one file."""
    taken = [data_path(path) for path in inputs if path]
    for output in filter(None, outputs):
        for other in taken:
            linked = output.exists() and other.exists() and output.samefile(other)
            if linked or output.resolve() == other.resolve():
                raise ValueError(f"Cannot write {output}: this command uses it. Pick another name.")
        if (output.exists() and not output.is_file()) or not output.resolve().parent.is_dir():
            raise ValueError(f"Cannot write {output}: give a file name in a folder that exists.")
        taken.append(output)


def check_suffix(path: Path | None, suffixes: tuple[str, ...], option: str) -> None:
    if path and path.suffix.lower() not in suffixes:
        raise typer.BadParameter(f"end it in one of {', '.join(suffixes)}", param_hint=option)


def check_csv_name(path: Path | None) -> None:
    if path and path.suffix.lower() in (".xlsx", ".xls", ".parquet", ".json", ".arff", ".gz"):
        raise ValueError(f"Cannot write {path}: the output is CSV. End its name in .csv or .tsv.")


@contextmanager
def results(path: Path | None) -> Iterator[TextIO]:
    """Stdout, or a file that appears only once it is complete."""
    if path is None:
        yield sys.stdout
        return
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        yield file
    say(f"Wrote {path}.")
