"""The results of scripts/bench, as Markdown."""

import statistics
import sys
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

BASE = "unchecked"
Cell = float | str


@dataclass
class Table:
    # Row, then column. Text says why there is no number.
    cells: dict[str, dict[str, Cell]] = field(default_factory=lambda: defaultdict(dict))
    shows_ratios: bool = True

    def ratio(self, row: str, column: str) -> Cell:
        value, base = self.cells[row].get(column, ""), self.cells[row].get(BASE, "")
        if isinstance(value, str):
            return value
        return value / base if base and not isinstance(base, str) else f"({value:.0f})"

    def text(self, row: str, column: str) -> str:
        if column != BASE and self.shows_ratios:
            ratio = self.ratio(row, column)
            return ratio if isinstance(ratio, str) else f"{ratio:.2f}"
        value = self.cells[row].get(column, "")
        return value if isinstance(value, str) else f"{value:.0f}"

    def mean(self, column: str) -> str:
        ratios = [ratio for row in self.cells if not isinstance(ratio := self.ratio(row, column), str)]
        if column == BASE or not ratios:
            return ""
        share = f" of {len(ratios)}" if len(ratios) < len(self.cells) else ""
        return f"{statistics.geometric_mean(ratios):.2f}{share}"

    def lines(self, title: str, order: list[str]) -> list[str]:
        columns = [name for name in order if any(name in row for row in self.cells.values())]
        rows = [[title, *columns], ["---"] * (1 + len(columns))]
        rows += [[row, *(self.text(row, column) for column in columns)] for row in sorted(self.cells)]
        if self.shows_ratios and len(self.cells) > 1:
            rows.append(["geometric mean", *map(self.mean, columns)])
        return ["", *(f"| {' | '.join(row)} |" for row in rows)]


class Results:
    """With a path, each figure is in that file as soon as it is known, after what the file held."""

    def __init__(self, columns: list[str], path: Path | None) -> None:
        self.columns, self.path = [BASE, *columns], path
        self.earlier = path.read_text() if path and path.exists() else ""
        self.tables: dict[str, Table] = defaultdict(Table)
        self.notes: list[str] = []
        self.has_failure = False
        self.lock = threading.RLock()

    def add(self, table: str, row: str, column: str, value: Cell) -> None:
        with self.lock:
            self.tables[table].cells[row][column] = value
            self.has_failure |= value == "failed"
            self.save()

    def note(self, text: str) -> None:
        with self.lock:
            if text not in self.notes:
                print(text, file=sys.stderr)
                self.notes.append(text)
                self.save()

    def save(self) -> None:
        if self.path:
            self.path.write_text(self.earlier + str(self))

    def __str__(self) -> str:
        lines = [line for title, table in self.tables.items() for line in table.lines(title, self.columns)]
        return "\n".join([*lines, "", *(f"- {note}" for note in self.notes), ""])
