"""Names that stay apart in an engine, and text that it can hold."""

import re
import unicodedata
from collections.abc import Callable, Iterable

_LONGEST_SLUG = 32


class Names:
    """Hands out names that differ even after `fold`, which is how the engine compares them."""

    def __init__(self, taken: Iterable[str] = (), fold: Callable[[str], str] = str) -> None:
        self._fold = fold
        self._uses = dict.fromkeys(map(fold, taken), 1)

    def add(self, wish: str) -> str:
        """`wish` or, if that is taken, `wish_2`, `wish_3` and so on."""
        name, key = wish, self._fold(wish)
        while self._fold(name) in self._uses:
            self._uses[key] += 1
            name = f"{wish}_{self._uses[key]}"
        self._uses[self._fold(name)] = 1
        return name


def slug(text: str, fallback: str = "x") -> str:
    """A short ASCII word that recalls the text, and is a name in any language.

    >>> slug("Âge (years)"), slug("2x"), slug("年齢")
    ('age_years', 'x_2x', 'x')
    """
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    word = "_".join(re.findall(r"[a-z0-9]+", plain))[:_LONGEST_SLUG].rstrip("_")
    return word if word[:1].isalpha() else f"{fallback}_{word}".rstrip("_")


def refuse_characters(text: str, characters: str, engine: str) -> str:
    """The text, unless it has a lone surrogate or one of the `characters`, a regex class."""
    if found := re.search(f"[{characters}\ud800-\udfff]", text):
        raise ValueError(
            f"{engine} cannot hold the character {found[0]!r} in {text!r}. "
            "Remove it from the data and fit again, or export to Python."
        )
    return text
