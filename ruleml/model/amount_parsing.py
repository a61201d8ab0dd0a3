"""Reading a model of an amount."""

from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

from ruleml.model.amounts import AMOUNT, check_unit
from ruleml.model.decisions import Decision, Link
from ruleml.model.rule_model import RuleModel
from ruleml.model.rules import MOST_POINTS, Output, Rule
from ruleml.model.statements import Text
from ruleml.model.text_reader import TextReader
from ruleml.model.tokens import Cursor, Token

TIMES_SIGNS = ("×", "*", "x")

# A number, and where it stands.
Figure = tuple[Decimal, Cursor, Token]


class AmountReader(TextReader):
    """Figures become points only at the end, since the unit may follow from them all."""

    def __init__(self, text: Text) -> None:
        super().__init__(text)
        self.unit: Decimal | None = None
        self.start: list[Figure] = []
        self.effects: list[Figure] = []
        self.multiplies = text.multiplies if text.decision else None

    def model(self) -> RuleModel:
        self.read_declarations({"unit :": self._unit, "start at": self._start})
        for cursor in (cursor for cursor in self.text.statements if cursor not in self.done):
            with cursor.blaming(cursor.peek()):
                self._statement(cursor)
        if self.multiplies and not self.start:
            self.refuse_text('Factors need something to multiply. Add a line such as "Start at 3".')
        unit = self.unit or _last_place(self.start + ([] if self.multiplies else self.effects))
        step = _last_place(self.effects) if self.multiplies else unit
        scale = int(1 / step) if self.multiplies else 1
        points = (_points(f, step, scale if self.multiplies else 0) for f in self.effects)
        for rules, _ in self.groups:
            rules[:] = [replace(rule, points={AMOUNT: next(points)}) for rule in rules]
        start, note = (
            (_points(self.start[0], unit), self.start[0][1].comment) if self.start else (0, "")
        )
        link = Link.FACTORS if self.multiplies else Link.SUM
        return self.build(
            [Output(AMOUNT, start, scale, note=note)], Decision.AMOUNT, link, unit=unit
        )

    def _unit(self, cursor: Cursor) -> None:
        if self.unit:
            cursor.fail("There is a unit already. Remove one.")
        self.unit = check_unit(cursor.decimal("a unit such as 1,000 or 0.01"))

    def _start(self, cursor: Cursor) -> None:
        if self.start:
            cursor.fail("There is a start already. Remove one.")
        token = cursor.peek()
        self.start.append((cursor.decimal("an amount"), cursor, token))

    def _statement(self, cursor: Cursor) -> None:
        if self.open_group(cursor):
            return cursor.finish()
        pattern, effect = self.rule_parts(cursor, lambda: self._effect(cursor))
        self.effects.append(effect)
        return self.add_rule(cursor, Rule(pattern, {}))

    def _effect(self, cursor: Cursor) -> Figure:
        token, is_factor = cursor.peek(), bool(cursor.accept(*TIMES_SIGNS))
        figure = cursor.decimal('a rule such as "+25,000 if rooms > 6" or "*1.2 if rooms > 6"')
        if self.multiplies not in (None, is_factor):
            wanted = 'a factor such as "*1.2"' if self.multiplies else 'an amount such as "+25"'
            cursor.fail(f"A model either adds or multiplies. Here it needs {wanted}.", token)
        if is_factor and figure < 0:
            cursor.fail("A factor cannot be below 0.", token)
        self.multiplies = is_factor
        return figure, cursor, token


def _last_place(figures: list[Figure]) -> Decimal:
    """The value of the finest decimal place that is written, and at most 1."""
    return Decimal(1).scaleb(min([0, *(int(number.as_tuple().exponent) for number, *_ in figures)]))


def _points(figure: Figure, unit: Decimal, less: int = 0) -> int:
    number, cursor, token = figure
    points = Fraction(number) / Fraction(unit) - less
    if points.denominator > 1:
        cursor.fail(
            f'This is no multiple of the unit, {unit:,f}. Round it, or mend "Unit:".', token
        )
    if abs(points) > MOST_POINTS:
        cursor.fail('This figure has too many digits. Round it, or give a larger "Unit:".', token)
    return int(points)
