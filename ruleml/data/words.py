"""The one definition of a word in free text."""

import unicodedata

WORD_DEFINITION = "A word is an unbroken run of letters, digits and accents, in any letter case."


class _Folding(dict[int, str]):
    """For `str.translate`: a character of a word in lower case, and any other as a space.

    Characters are lowered one at a time, so the final form of sigma needs a mapping of its own.
    """

    def __missing__(self, code: int) -> str:
        in_word = unicodedata.category(character := chr(code))[0] in "LNM"
        self[code] = character.lower()[0].replace("ς", "σ") if in_word else " "
        return self[code]


_FOLDING = _Folding()


def words_of(text: str) -> list[str]:
    """The words of a text, in lower case and in Unicode's composed form (NFC).

    >>> words_of("REFUND, please: don't bill Zoë_2!")
    ['refund', 'please', 'don', 't', 'bill', 'zoë', '2']
    """
    folded = unicodedata.normalize("NFC", text).translate(_FOLDING)
    # A few letters have a composed form only in lower case.
    return unicodedata.normalize("NFC", folded).split()
