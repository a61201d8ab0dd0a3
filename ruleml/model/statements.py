"""Rule text, split into its headline, its sentences and its statements."""

import re
from typing import NamedTuple

from ruleml.data.words import WORD_DEFINITION
from ruleml.model.decisions import Decision
from ruleml.model.literals import WORD
from ruleml.model.printing import (
    CUTOFFS_SENTENCE,
    DECISION_SENTENCES,
    FACTORS_SENTENCE,
    NO_RULES,
    SUMMARY_NOTICE,
)
from ruleml.model.tokens import Cursor, ParseError, Token, split_line

_HEADLINE = re.compile(rf"({WORD}|`(?:[^`\\]|\\.)*+`): ([0-9,]+ (class|label)(e?s)?|an amount)\b.*")
# By sentence, the decision and the least number of labels.
_DECISIONS = {sentence: choice for choice, sentence in DECISION_SENTENCES.items()} | {
    CUTOFFS_SENTENCE: (Decision.FIRST_POSITIVE, 0),
    FACTORS_SENTENCE: (Decision.AMOUNT, 0),
}
_SENTENCE_LINES = {line.lower() for sentence in _DECISIONS for line in sentence.split("\n")}
_SENTENCE_OPENINGS = ("add up ", "multiply the ", "the first rule ", "each rule ")
_RULE_NUMBER = re.compile(r"[0-9]+\.")
# A comment on a line of its own belongs to the statement above if it is indented this much more.
# A rule that someone has commented out is not.
_COMMENT_INDENT = 4


class Text(NamedTuple):
    """`target` is from the headline, and the next three from the sentence under it, if any."""

    target: str | None
    decision: Decision | None
    min_labels: int
    multiplies: bool
    statements: list[Cursor]


def split_text(text: str) -> Text:
    """A statement goes on after a comma, and on a line that begins with "and" or "then"."""
    target, prose = None, list[tuple[int, str]]()
    found: list[tuple[list[Token], list[str]]] = []
    last_line = 0
    for number, line in enumerate(re.split(r"\r\n?|\n", text.removeprefix("\ufeff")), 1):
        plain = " ".join(line.split())
        if not (found or prose or target is not None) and _HEADLINE.fullmatch(line.strip()):
            target = Cursor(split_line(line, number)[0]).name()
            if SUMMARY_NOTICE in text:
                problem = "This is only a summary of a model. Parse its to_text() instead."
                raise ParseError(problem, number, 1, line)
        elif _is_prose(plain.lower()):
            prose.append((number, plain))
        elif plain.lower().startswith("a word is "):
            if plain.lower() != WORD_DEFINITION.lower():
                raise ParseError(
                    f"Leave this line out, or use:\n{WORD_DEFINITION}", number, 1, line
                )
        elif not plain.lower().startswith(NO_RULES.lower()):
            tokens, comment = split_line(line, number)
            if tokens and not (found and _goes_on(found[-1][0], tokens)):
                found.append(([], []))
            if tokens or (comment and last_line == number - 1 and _is_under(line, found)):
                found[-1][0].extend(tokens)
                found[-1][1].append(comment)
                last_line = number
    sentence = _known_sentence(prose)
    decision, min_labels = _DECISIONS[sentence] if sentence else (None, 0)
    statements = [_statement(tokens, comments) for tokens, comments in found]
    return Text(target, decision, min_labels, sentence == FACTORS_SENTENCE, statements)


def _known_sentence(prose: list[tuple[int, str]]) -> str:
    typed = "\n".join(line for _, line in prose).lower()
    sentence = next((known for known in _DECISIONS if known.lower() == typed), "")
    if prose and not sentence:
        number, line = prose[0]
        choices = "\n".join(" ".join(known.split()) for known in _DECISIONS)
        raise ParseError(f"Leave this line out, or use one of these:\n{choices}", number, 1, line)
    return sentence


def _is_prose(line: str) -> bool:
    if line.startswith("add up the points. above "):  # which names the classes, so is a statement
        return False
    return line in _SENTENCE_LINES or line.startswith(_SENTENCE_OPENINGS)


def _goes_on(before: list[Token], tokens: list[Token]) -> bool:
    return before[-1].key == "," or tokens[0].key in ("and", "then")


def _is_under(line: str, found: list[tuple[list[Token], list[str]]]) -> bool:
    return bool(found) and line.index("#") + 1 >= found[-1][0][0].column + _COMMENT_INDENT


def _statement(tokens: list[Token], comments: list[str]) -> Cursor:
    """A rule's number is only for the reader, so it is dropped."""
    numbered = len(tokens) > 1 and _RULE_NUMBER.fullmatch(tokens[0].text)
    return Cursor(tokens[1:] if numbered else tokens, " ".join(filter(None, comments)))
