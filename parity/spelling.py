"""A file's header may be in another letter case than the plan. The plan then takes the file's spelling."""

from collections.abc import Iterable, Mapping
from typing import Any

from parity.analysis import COLUMN_OPTIONS
from tausurv.data.syntax import Node, names, parse_expression, parse_formula, renamed, retyped


class Spelling:
    """A name that matches no column exactly stands for the one that it matches in any case, if there is just one."""

    def __init__(self, columns: Iterable[Any]) -> None:
        self._columns = [str(column) for column in columns]

    def formula(self, text: str) -> str:
        tree = parse_formula(text)
        return self._text(text, tree.response, tree.predictors)

    def expression(self, text: str | None) -> str | None:
        return text and self._text(text, parse_expression(text))

    def options(self, given: Mapping[str, Any]) -> dict[str, Any]:
        named = {key: given[key] for key in (*COLUMN_OPTIONS, "treatment") if isinstance(given.get(key), str)}
        return dict(given) | {key: self._name(name) for key, name in named.items()}

    def _name(self, name: str) -> str:
        found = [column for column in self._columns if column.casefold() == name.casefold()]
        return found[0] if len(found) == 1 else name

    def _text(self, text: str, *sides: Node) -> str:
        changed = {name: self._name(name) for side in sides for name in names(side) if self._name(name) != name}
        return retyped(*(renamed(side, changed) for side in sides)) if changed else text
