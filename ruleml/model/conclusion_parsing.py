"""Reading a model whose rules conclude."""

from typing import Any

from ruleml.model.conclusions import check_probabilities
from ruleml.model.conditions import Pattern
from ruleml.model.decisions import Decision, Link
from ruleml.model.literals import SHARE_PARTS, UNDECIDED, Helper, OutputName
from ruleml.model.rule_model import RuleModel
from ruleml.model.rules import Output, Rule
from ruleml.model.text_reader import TextReader, in_order
from ruleml.model.tokens import Cursor

Conclusion = tuple[OutputName | None, dict[OutputName, float]]


class ConclusionReader(TextReader):
    def model(self) -> RuleModel:
        self.read_declarations(self.class_lists() | {"classes :": self._plain_classes})
        rules: list[Rule] = []
        self.groups.append((rules, True))
        self.known = {label: label for label in self.classes}
        self.is_open, has_ended = not self.classes, False
        lines = []
        for cursor in (cursor for cursor in self.text.statements if cursor not in self.done):
            with cursor.blaming(cursor.peek()):
                if cursor.accept("probabilities :"):
                    cursor.expect(Link.STATED.value)
                    cursor.finish()
                    continue
                if has_ended:
                    cursor.fail('No row gets past "Otherwise:". Move this line above it.')
                has_ended = self._rule(cursor)
                lines.append(cursor)
        if rules and rules[-1] == Rule.concluding(Pattern(), None, note=rules[-1].note):
            rules.pop()  # it only says what happens anyway
        if self.is_open:
            self.classes = in_order(list(self.known))
        if not self.classes:
            self.refuse_text('The text names no classes. Add a line such as "Classes: a, b".')
        for cursor, rule in zip(lines, rules, strict=False):
            with cursor.blaming(cursor.tokens[0]):
                check_probabilities(rule, self.classes, self.multilabel)
        # A rule may conclude a set of labels that the text does not list.
        concluded: list[Any] = [rule.conclusion for rule in rules if rule.points]
        answers = dict.fromkeys([*self.label_sets, *concluded] if self.multilabel else self.classes)
        outputs = [Output(name) for name in answers or [()]]
        return self.build(outputs, self.text.decision or Decision.FIRST_MATCH, Link.STATED)

    def _plain_classes(self, cursor: Cursor) -> None:
        for token in (token for token in cursor.tokens if token.key == UNDECIDED):
            cursor.fail(
                f'{UNDECIDED} means no answer. Put a class of that name in "quotes".', token
            )
        self.class_lists()["classes :"](cursor)

    def _rule(self, cursor: Cursor) -> bool:
        """Read a rule, and tell whether it was the one for all other rows."""
        if cursor.accept("otherwise :"):
            pattern, conclusion = Pattern(), self._conclusion(cursor)
        elif cursor.sees("if"):
            pattern, conclusion = self.rule_parts(cursor, lambda: self._conclusion(cursor))
        else:
            cursor.expected('a rule such as "if age > 60 then reject (90%)", with no points')
        self.add_rule(cursor, Rule.concluding(pattern, *conclusion))
        return not pattern

    def _conclusion(self, cursor: Cursor) -> Conclusion:
        if cursor.sees("NUMBER for"):
            cursor.fail("Rules that conclude and rules with points cannot share a model.")
        answer = None if cursor.accept(UNDECIDED) else self._answer(cursor)
        stated: dict[OutputName, float] = {}

        def read_share() -> None:
            token, share = cursor.peek(), cursor.percentage()
            is_own = cursor.peek().key in (",", ")") and not self.multilabel and answer is not None
            name = answer if is_own and answer is not None else self._label(cursor)
            if name in stated or share * SHARE_PARTS != int(share * SHARE_PARTS):
                cursor.fail("Give each class one percentage, with at most four decimals.", token)
            stated[name] = float(share)

        if not cursor.sees("( locked") and cursor.accept("("):
            cursor.listed(read_share)
            cursor.expect(")")
        return answer, stated

    def _answer(self, cursor: Cursor) -> OutputName:
        if not self.multilabel:
            return self._label(cursor)
        if not cursor.accept("{"):
            return (self._label(cursor),)
        labels = [] if cursor.sees("}") else cursor.listed(lambda: self._label(cursor))
        cursor.expect("}")
        return tuple(label for label in self.classes if label in labels)

    def _label(self, cursor: Cursor) -> Any:
        token, name = cursor.peek(), self.name(cursor)
        if isinstance(name, tuple | Helper):
            cursor.fail('Expected a class. For sets of labels, add a line "Labels: a, b".', token)
        if name not in self.known and not self.is_open:
            self.refuse_name(cursor, token, name, self.classes)
        return self.known.setdefault(name, name)
