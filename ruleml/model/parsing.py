"""Reading rule text: a printout, perhaps edited, or rules written by hand."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ruleml.data.columns import Column, Kind, Schema
from ruleml.data.table import did_you_mean
from ruleml.data.target import Label
from ruleml.model.checks import check_subject
from ruleml.model.conditions import InstanceCount, Pattern
from ruleml.model.decisions import LABEL_COUNT, LINKS, Decision, Link
from ruleml.model.literals import Helper, OutputName, output_text
from ruleml.model.pattern_parsing import PatternReader
from ruleml.model.printing import ADD_ALL, DECISION_SENTENCES, FIRST_MATCH
from ruleml.model.rule_model import RuleModel
from ruleml.model.rules import Output, Rule, RuleGroup, check_points
from ruleml.model.statements import split_text
from ruleml.model.tokens import Cursor, ParseError, Token, split_line

MOST_CHARACTERS = 200_000_000

_DECISIONS = {sentence.lower(): choice for choice, sentence in DECISION_SENTENCES.items()}


def parse(text: str) -> RuleModel:
    """Read a model from its printout, or from rules written the same way.

    Comments are kept as notes, not as evidence: an edit may have outdated them, and `evaluate`
    measures the rules afresh. A slip raises `ParseError`, a ValueError with a line and a column.

    >>> model = parse('''
    ... Above 0 is reject, otherwise accept
    ...   +1 if age > 60 and region != "north"
    ... ''')
    >>> model.predict([{"age": 70, "region": "south"}, {"age": 70}]).tolist()
    ['reject', 'accept']
    """
    if not isinstance(text, str):
        raise TypeError(f"parse takes text, not a {type(text).__name__}. Read the file first.")
    if len(text) > MOST_CHARACTERS:
        raise ValueError(
            f"Rule text is limited to {MOST_CHARACTERS:,} characters. Use save and load."
        )
    return _ModelReader(text).model()


def parse_pattern(text: str, schema: Schema | None = None) -> Pattern:
    """Read one pattern, such as `age > 60 and member is false`, over the columns of `schema`."""
    lines = enumerate(text.splitlines(), 1)
    tokens = [token for number, line in lines for token in split_line(line, number)[0]]
    if not tokens:
        raise ParseError("Expected a pattern, such as: age > 60.", 1, 1, "")
    cursor = Cursor(tokens)
    pattern = Pattern() if cursor.accept("always") else PatternReader(schema).pattern(cursor)
    cursor.finish('"and" or the end of the pattern')
    return pattern


class _ModelReader:
    """Reads what declares names first, so that every later slip is found at its own line."""

    def __init__(self, text: str) -> None:
        self.target, self.prose, self.statements = split_text(text)
        self.has_cutoff_line = False
        self.classes: list[Label] = []
        self.multilabel, self.bags = False, False
        self.label_sets: list[OutputName] = []
        self.helpers: list[OutputName] = []
        self.tests: list[OutputName] = []
        self.otherwise: OutputName | None = None
        self.schema: Schema | None = None
        self.outputs: dict[OutputName, Output] = {}
        self.started: set[OutputName] = set()
        self.groups: list[tuple[list[Rule], bool]] = []
        self.owner: OutputName | None = None
        self.link: Link | None = None

    def model(self) -> RuleModel:
        declarations: dict[str, Callable[[Cursor], None]] = {
            "classes :": self._classes,
            "labels :": self._labels,
            "label sets :": lambda cursor: self.label_sets.extend(cursor.listed(cursor.output)),
            "helpers :": lambda cursor: self.helpers.extend(cursor.listed(cursor.output)),
            "columns :": self._columns,
            "instance columns :": self._instance_columns,
            "otherwise :": self._otherwise,
            "add up the points . above": self._cutoff,
            "above": self._cutoff,
        }
        declared = set()
        for cursor in self.statements:
            if opening := cursor.accept(*declarations):
                declarations[opening](cursor)
                cursor.finish()
                declared.add(cursor)
            elif cursor.accept("test NUMBER :", "test :"):
                self._declare_test(cursor)
                cursor.place = 0
        decision, min_labels = self._decision()
        self._declare_outputs(decision)
        self.patterns = PatternReader(self.schema, self._output)
        self.owner = self.usual_owner = self.tests[0] if self.has_cutoff_line else None
        for cursor in self.statements:
            if cursor in declared:
                self.owner = (
                    self.usual_owner
                )  # a rule below this line no longer stands under a test
                continue
            with cursor.blaming(cursor.peek()):
                self._statement(cursor)
        return RuleModel(
            self.patterns.final_schema(),
            self.classes,
            list(self.outputs.values()),
            [RuleGroup(rules, first_match) for rules, first_match in self.groups],
            decision,
            self.link or LINKS[decision][0],
            min_labels,
            self.bags,
            "y" if self.target is None else self.target,
        )

    def _decision(self) -> tuple[Decision, int]:
        if not self.prose:
            if self.tests or self.otherwise is not None:
                return Decision.FIRST_POSITIVE, 0
            by_label = self.multilabel and not self.label_sets
            return Decision.THRESHOLD if by_label else Decision.HIGHEST, 0
        sentence = "\n".join(line for _, line in self.prose).lower()
        if sentence not in _DECISIONS:
            number, line = self.prose[0]
            known = "\n".join(" ".join(known.split()) for known in DECISION_SENTENCES.values())
            raise ParseError(f"Leave this line out, or use one of these:\n{known}", number, 1, line)
        return _DECISIONS[sentence]

    def _classes(self, cursor: Cursor) -> None:
        if self.classes:
            cursor.fail("The classes or labels are listed twice. Remove one list.")
        self.classes = cursor.listed(cursor.label)

    def _labels(self, cursor: Cursor) -> None:
        self._classes(cursor)
        self.multilabel = True

    def _declare_test(self, cursor: Cursor) -> None:
        token, name = cursor.peek(), self._name(cursor)
        if self.has_cutoff_line:
            cursor.fail('A model has either tests or one line "Above ...". Remove one.', token)
        if name in self.tests:
            cursor.fail(f"{output_text(name)} has a test already. Put its rules under one.", token)
        self.tests.append(name)

    def _otherwise(self, cursor: Cursor) -> None:
        if self.otherwise is not None:
            cursor.fail('There is an "Otherwise:" already. Remove one.')
        self.otherwise_token, self.otherwise = cursor.peek(), self._name(cursor)

    def _cutoff(self, cursor: Cursor) -> None:
        if self.tests:
            cursor.fail('A model has either tests or one line "Above ...". Remove one.')
        cursor.drop_full_stop()
        if cursor.integer("whole points"):
            cursor.fail("The cut-off is 0.")
        cursor.expect("is")
        self._declare_test(cursor)
        self.has_cutoff_line = True
        if cursor.accept(", otherwise", "; otherwise"):
            self._otherwise(cursor)

    def _name(self, cursor: Cursor) -> OutputName:
        """An output, perhaps written as `target = class` or `label 3`."""
        if cursor.sees("=", 1):
            token, target = cursor.peek(), cursor.name()
            if self.target not in (None, target):
                cursor.fail(f"The target is {self.target!r}. Spell it alike everywhere.", token)
            self.target = target
            cursor.expect("=")
        elif cursor.sees("label NUMBER"):
            cursor.expect("label")
        return cursor.output()

    def _columns(self, cursor: Cursor) -> None:
        if self.schema:
            cursor.fail("The columns are listed twice. Join the lists.")
        columns: dict[str, Column] = {}
        places: set[int] = set()

        def read_column() -> None:
            token, name = cursor.peek(), cursor.name()
            kind = Kind(cursor.expect(*(kind.value for kind in Kind)))
            position = cursor.integer("a position") if cursor.accept("@") else -1
            if name in columns or position in places or not -1 <= position < 2**31:
                cursor.fail("Each column needs a name and a position of its own.", token)
            columns[name] = Column(name, kind, position)
            places.update([position] * (position >= 0))

        if cursor.sees("none (") or cursor.sees("none END"):
            cursor.expect("none")
        else:
            cursor.listed(read_column)
        width, named = max(places, default=-1) + 1, True
        if cursor.accept("( of"):
            token, least, width = cursor.peek(), width, cursor.integer("the number of columns")
            if not least <= width < 2**31:
                cursor.fail("Positions count from 0, and must be under this number.", token)
            named = cursor.expect("in a frame )", "in an array )") == "in a frame )"
        self.schema = Schema(tuple(columns.values()), width, named)

    def _instance_columns(self, cursor: Cursor) -> None:
        self._columns(cursor)
        self.bags = True

    def _declare_outputs(self, decision: Decision) -> None:
        first = self.statements[0].tokens[0] if self.statements else Token("", "", "", 1, 1, "")
        answers: list[Any] = self.label_sets or self.classes
        if decision is Decision.FIRST_POSITIVE:
            if self.otherwise is None or self.otherwise in self.tests:
                problem = 'End the tests with "Otherwise:" and a class that has no test.'
                raise ParseError(problem, first.line, 1, first.source)
            answers = [*self.tests, self.otherwise]
            self._check_chain(answers)
            if not self.classes and not any(isinstance(name, tuple | Helper) for name in answers):
                self.classes = sorted(answers, key=lambda label: (isinstance(label, str), label))
        if not self.classes:
            problem = 'The text names no classes. Add a line such as "Classes: accept, reject".'
            raise ParseError(problem, first.line, 1, first.source)
        if decision is Decision.TOP_K:
            self.helpers.append(LABEL_COUNT)
        self.outputs = {name: Output(name) for name in [*answers, *self.helpers]}
        self.listed = {*(self.label_sets or self.classes), *self.helpers}
        self.is_chain = decision is Decision.FIRST_POSITIVE

    def _check_chain(self, answers: list[OutputName]) -> None:
        listed, token = self.label_sets or self.classes, self.otherwise_token
        if untested := [output_text(name) for name in listed if name not in answers]:
            problem = (
                f'{untested[0]} is listed at the end, but has no test and is not "Otherwise:". '
                "Mend its spelling, give it a test, or take it off the list."
            )
            raise ParseError(problem, token.line, token.column, token.source)

    def _output(self, cursor: Cursor) -> OutputName:
        token, name = cursor.peek(), self._name(cursor)
        if name not in self.outputs or name not in self.listed:
            known = [output_text(known) for known in self.outputs if known in self.listed]
            hint = did_you_mean(output_text(name), known) or " Add it to the list at the end."
            cursor.fail(f"There is no class, label or helper {output_text(name)}.{hint}", token)
        return self.outputs[name].name

    def _statement(self, cursor: Cursor) -> None:
        if cursor.sees("NUMBER") or cursor.sees("if") or cursor.sees("always NUMBER"):
            return self._rule(cursor)
        if self.is_chain and cursor.accept("test NUMBER :", "test :"):
            self._open_own_group(cursor, "?")
        elif cursor.accept("score"):
            self._open_own_group(cursor, ":")
        elif header := cursor.accept(ADD_ALL.lower(), FIRST_MATCH.lower()):
            cursor.accept(":")
            self.groups.append(([], header == FIRST_MATCH.lower()))
            self.owner = self.usual_owner
        elif cursor.accept("start at"):
            starts = cursor.listed(lambda: self._amount(cursor, self.owner))
            for name, points in starts:
                self._start(name, points, cursor.comment if len(starts) == 1 else "")
        elif field := cursor.accept("scale :", "threshold :"):
            self._set_each(cursor, field.split()[0])
        elif constant := cursor.accept("always :", "never :"):
            for name in cursor.listed(lambda: self._output(cursor)):
                self._set(name, constant=constant == "always :")
        elif cursor.accept("probabilities :"):
            self.link = Link(cursor.expect(*(link.value for link in Link)))
        else:
            cursor.expected('a rule such as "+5 for reject if age > 60", a test or a list')
        return cursor.finish()

    def _open_own_group(self, cursor: Cursor, sign: str) -> None:
        self.owner = self._output(cursor)
        cursor.expect(sign)
        if cursor.accept("start at"):
            self._start(self.owner, cursor.integer("whole points"), cursor.comment)
        self.groups.append(([], False))

    def _set_each(self, cursor: Cursor, field: str) -> None:
        usual = cursor.integer()
        for name in self.outputs:
            if field == "scale" or not isinstance(name, Helper):
                self._set(name, **{field: usual})
        if cursor.accept(", except"):
            for name, amount in cursor.listed(lambda: self._amount(cursor)):
                self._set(name, **{field: amount})

    def _set(self, name: OutputName, **fields: Any) -> None:
        self.outputs[name] = replace(self.outputs[name], **fields)

    def _start(self, name: OutputName, points: int, note: str) -> None:
        if name in self.started:
            raise ValueError(f"{output_text(name)} has a start already. Remove one.")
        self.started.add(name)
        self._set(name, start=points, note=note)

    def _amount(self, cursor: Cursor, owner: OutputName | None = None) -> tuple[OutputName, int]:
        points = check_points(cursor.integer("whole points"))
        if cursor.accept("for"):
            return self._output(cursor), points
        if owner is None:
            cursor.expected('"for" and who gets the points, as this line stands under no test')
        return owner, points

    def _heads(self, cursor: Cursor) -> dict[OutputName, int]:
        if cursor.peek().text in ("+0", "0") and cursor.peek(1).key in ("if", "always", "(", "END"):
            cursor.integer()
            return {}
        heads = cursor.listed(lambda: self._amount(cursor, self.owner))
        if len(points := dict(heads)) < len(heads):
            raise ValueError("This rule names an output twice. Give it one sum.")
        if self.is_chain and points.get(self.otherwise):  # type: ignore[arg-type]
            raise ValueError('The class after "Otherwise:" has no test, so it cannot take points.')
        return points

    def _rule(self, cursor: Cursor) -> None:
        if cursor.accept("always"):
            pattern, points = Pattern(), self._heads(cursor)
        elif cursor.accept("if"):
            pattern = self.patterns.pattern(cursor)
            if not cursor.accept("then"):
                cursor.expected('"and" or "then"')
            points = self._heads(cursor)
        else:
            points = self._heads(cursor)
            always = cursor.expect("if", "always") == "always"
            pattern = Pattern() if always else self.patterns.pattern(cursor)
        cursor.finish('"and" or the end of the line')
        if not self.schema and any(isinstance(c, InstanceCount) for c in pattern):
            self.bags = True
        check_subject(pattern, self.bags)
        if not self.groups:
            self.groups.append(([], False))
        self.groups[-1][0].append(Rule(pattern, points, note=cursor.comment))
