"""Build a tree from tokens, by precedence climbing.

The parser recurses only where the text nests, and counts those levels, so that no later walk of the tree can run out
of stack.
"""

from __future__ import annotations

from roost.classad import lexer
from roost.classad.expr import (
    Call,
    Chain,
    ClassAdSyntaxError,
    Conditional,
    Expr,
    ListOf,
    Literal,
    Parenthesized,
    Record,
    Reference,
    RootReference,
    Selection,
    Subscript,
    Unary,
    checked_text,
)
from roost.classad.limits import MAX_CHARACTERS, MAX_NESTING, MAX_TOKENS
from roost.classad.values import ERROR, INT_MAX, INT_MIN, UNDEFINED
from roost.errors import quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from roost.classad.types import Value

# Loosest first. `a ? b : c` is looser than all of these, and `a ?: b` is tighter even than `-a`.
LEVELS = ("||", "&&", "|", "^", "&", "== != =?= =!=", "< <= > >=", "<< >> >>>", "+ -", "* / %")
PRECEDENCE = {operator: level for level, row in enumerate(LEVELS, 1) for operator in row.split()}
CONSTANTS: dict[str, Value] = {"true": True, "false": False, "undefined": UNDEFINED, "error": ERROR}
WORD_OPERATORS = {"is": "=?=", "isnt": "=!="}
FIXES = {
    "=": "compare with ==",
    "and": "write && for 'and'",
    "or": "write || for 'or'",
    '"': "close the string with a second quote",
    "'": "close the name with a second quote",
    "/*": "close the comment with */",
    "\u201c": 'use plain quotes: "',
    "\u201d": 'use plain quotes: "',
}


class Parser:
    """`kind` and `token` describe the next token. The kind of an operator or a bracket is its own text."""

    def __init__(self, text: str, *, old: bool = False) -> None:
        self.text = checked_text(text)
        self.old = old
        self.kind = self.token = ""
        self.start = self.end = 0
        self._tokens = lexer.tokens(text, old)
        self._depth = self._count = 0
        self._advance()

    def whole_expression(self) -> Expr:
        if len(self.text) > MAX_CHARACTERS:
            raise self._fault(f"it is longer than {MAX_CHARACTERS} characters", "shorten it")
        expr = self._expression()
        if self.kind != "end":
            raise self._expected("an operator")
        return expr

    def records(self) -> Iterator[Record]:
        """Read a file's ads, which may stand in a list. Each has the limits of one expression."""
        listed = self._accept("{")
        while self.kind != ("}" if listed else "end"):
            self._count = 0
            self._skip("[")
            yield self._record()
            self._accept(",")
        if listed and self._accept("}") and self.kind != "end":
            raise self._expected("nothing after the list of ads")

    def assigned_name(self) -> str | None:
        """If the text begins with `name =`, read that much and return the name."""
        if self.kind not in ("word", "quoted"):
            return None
        name = self._name()
        return name if self._accept("=") else None

    def _expression(self, loosest: int = 0) -> Expr:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise self._too_deep()
        expr = self._operand()
        while (level := PRECEDENCE.get(self.kind, -1)) >= loosest:
            operands, operators = [expr], []
            while PRECEDENCE.get(self.kind) == level:
                operators.append(self.kind)
                self._advance()
                operands.append(self._expression(level + 1))
            expr = Chain(operands, operators)
        if self.kind == "?" and not loosest:
            parts = [expr]
            while self._accept("?"):
                parts.append(self._expression())
                self._skip(":")
                parts.append(self._expression(1))
            expr = Conditional(parts)
        if expr.height > MAX_NESTING:
            raise self._too_deep()
        self._depth -= 1
        return expr

    def _operand(self) -> Expr:
        prefixes = []
        while self.kind in ("-", "+", "!", "~") and not self._at_negative_number():
            prefixes.append(self.kind)
            self._advance()
        choices = []
        expr = self._primary()
        while self.kind in (".", "[", "?:") and expr.height <= MAX_NESTING:
            if self._accept("."):
                expr = Selection(expr, self._name())
            elif self._accept("["):
                expr = Subscript((expr, self._expression()))
                self._skip("]")
            else:
                self._advance()
                choices.append(expr)
                expr = self._primary()
        if choices:
            expr = Chain([*choices, expr], ["?:"] * len(choices))
        if expr.height + len(prefixes) > MAX_NESTING:
            raise self._too_deep()
        for prefix in reversed(prefixes):
            expr = Unary(prefix, expr)
        return expr

    def _primary(self) -> Expr:
        if self.kind in ("word", "quoted"):
            name = self._name()
            if not self._accept("("):
                return Reference(name)
            return Call(name, self._items(")"))
        if self.kind == "number" or self._at_negative_number():
            return self._number()
        if self.kind == "string":
            return self._string()
        if self.kind == "constant":
            return Literal(CONSTANTS[self._advance().lower()])
        if self._accept("("):
            inner = self._expression()
            self._skip(")")
            return Parenthesized((inner,))
        if self._accept("{"):
            return ListOf(self._items("}"))
        if self._accept("["):
            return self._record()
        if self._accept("."):
            return RootReference(self._name())
        raise self._expected("a value")

    def _at_negative_number(self) -> bool:
        return self.kind == "-" and self.text[self.end : self.end + 2].removeprefix(".")[:1].isdigit()

    def _number(self) -> Literal:
        sign = "-" if self._accept("-") else ""
        if self.kind != "number":
            raise self._expected("a number")
        digits = self.token
        if self.text.startswith(".", self.end) and digits.isdigit():
            raise self._fault(f"no digit follows the point after {quote(digits)}", "add a 0, or remove the point")
        if not digits.isdigit():
            value = float(sign + digits)
        elif digits[0] == "0" and digits != "0" and not sign:
            raise self._fault(f"the integer {quote(digits)} begins with a zero", "remove the zero")
        elif len(digits) > len(str(INT_MAX)) or not INT_MIN <= (value := int(sign + digits)) <= INT_MAX:
            raise self._fault(f"the integer {quote(digits)} does not fit in 64 bits", "add .0 to make it a real")
        self._advance()
        return Literal(value)

    def _string(self) -> Literal:
        parts = [self._unquoted()]
        while self.kind == "string" and not self.old:
            parts.append(self._unquoted())
        return Literal("".join(parts))

    def _name(self) -> str:
        if self.kind == "word":
            return self._advance()
        if self.kind == "quoted" and self.token != "''":
            return self._unquoted()
        raise self._expected("a name")

    def _unquoted(self) -> str:
        text = lexer.unquote(self.token, self.old)
        if text.count("\0") > self.token.count("\0"):
            raise self._fault("a string cannot hold \\0", "write \\\\ for a backslash")
        self._advance()
        return text

    def _items(self, closer: str) -> list[Expr]:
        if self._accept(closer):
            return []
        items = [self._expression()]
        while self._accept(",") or (closer == ")" and self._accept(";")):
            items.append(self._expression())
        if not self._accept(closer):
            raise self._expected(f"',' or '{closer}'")
        return items

    def _record(self) -> Record:
        names: dict[str, str] = {}
        fields: dict[str, Expr] = {}
        while not self._accept("]"):
            if self._accept(";"):
                continue
            name = self._name()
            self._skip("=")
            names.setdefault(name.lower(), name)
            fields[name.lower()] = self._expression()
            if self.kind not in (";", "]"):
                raise self._expected("';' or ']'")
        return Record(list(names.values()), list(fields.values()))

    def _advance(self) -> str:
        """Move on by one token, and return the one left behind."""
        passed = self.token
        match = next(self._tokens)
        kind = match.lastgroup or ""
        self.token = match[kind]
        self.start, self.end = match.span(kind)
        if kind == "symbol":
            kind = "?:" if self.token[0] == "?" and self.token[-1] == ":" else self.token
        elif kind == "word":
            word = self.token.lower()
            kind = "constant" if word in CONSTANTS else WORD_OPERATORS.get(word, kind)
        self.kind = kind
        self._count += 1
        if self._count > MAX_TOKENS:
            raise self._fault(f"it has more than {MAX_TOKENS} parts", "shorten it")
        return passed

    def _accept(self, kind: str) -> bool:
        if self.kind != kind:
            return False
        self._advance()
        return True

    def _skip(self, kind: str) -> None:
        if not self._accept(kind):
            raise self._expected(f"'{kind}'")

    def _expected(self, what: str) -> ClassAdSyntaxError:
        if self.kind == "end":
            return self._fault(f"expected {what} at the end")
        column = self.start - self.text.rfind("\n", 0, self.start)
        found = f"expected {what} but found {quote(self.token)} at column {column}"
        return self._fault(found, FIXES.get(self.token.lower(), ""))

    def _too_deep(self) -> ClassAdSyntaxError:
        return self._fault(f"it nests more than {MAX_NESTING} levels deep", "remove needless parentheses")

    def _fault(self, problem: str, fix: str = "") -> ClassAdSyntaxError:
        """The error shows the line at fault, which is usually the whole text."""
        before = self.text[: self.start].rstrip() if self.kind == "end" else self.text[: self.start]
        line = self.text[before.rfind("\n") + 1 :].partition("\n")[0]
        error = ClassAdSyntaxError(f"cannot read {quote(line.strip())}: {problem}", fix=fix)
        error.line = before.count("\n") + 1
        return error
