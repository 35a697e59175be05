"""A finished study's results, kept so that the same command returns them at once."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from mammolab.evaluation.results import Results
from mammolab.files.atomic import write_text
from mammolab.files.claims import MARKER
from mammolab.files.digest import digest, file_digest
from mammolab.settings.study_file import resolved_toml
from mammolab.study.plan import Plan
from mammolab.study.records import doubtful_masks, exclusions


class ResultsCache:
    """They are used only if the plan, mammolab's code and every file in the folder are as they were."""

    def __init__(self, plan: Plan, out: Path) -> None:
        self._out, self._file = out, out / "jobs" / "results.jsonl"
        code = [
            file_digest(file)
            for file in sorted(Path(__file__).parents[1].rglob("*"))
            if file.suffix in (".py", ".html")
        ]
        self._inputs = digest(code, *_inputs_of(plan))

    def recall(self) -> Results | None:
        try:
            with self._file.open(encoding="utf-8") as lines:
                if json.loads(lines.readline()) != self._state():
                    return None
                answer, tables = json.loads(lines.readline())
        except (OSError, ValueError):
            return None
        return Results(self._out, answer, **{name: _as_table(*table) for name, table in tables.items()})

    def remember(self, results: Results) -> None:
        tables = {name: _as_lists(table) for name, table in results.tables().items() if len(table.columns)}
        content = json.dumps([results.answer, tables], default=lambda cell: None if cell is pd.NA else cell.item())
        write_text(self._file, f"{json.dumps(self._state())}\n{content}\n")

    def _state(self) -> str:
        files = (file for file in self._out.rglob("[!.]*") if file.is_file() and file != self._file)
        # The marker is written at every start.
        stamps = [(str(file.relative_to(self._out)), file.stat()) for file in files if file.name != MARKER]
        return digest(self._inputs, sorted((name, stat.st_size, stat.st_mtime_ns) for name, stat in stamps))


def _inputs_of(plan: Plan) -> Iterator[object]:
    yield resolved_toml(plan.study)
    yield [part.job.key for part in (*plan.parts, *(fit for contest in plan.contests for fit in contest.trials))]
    for material in plan.materials.values():
        yield [[entry.content for entry in entries] for entries in material.pixels.values()]
        yield material.rows.to_csv()
    for origin in plan.origins.values():
        yield origin.licence, origin.is_unchecked, origin.seen and origin.seen.rows.to_csv()
    yield exclusions(plan).to_csv(), doubtful_masks(plan).to_csv()


def _as_lists(table: pd.DataFrame) -> tuple[list, dict[str, tuple[str, list]]]:
    """The CSV files would lose the columns' types."""
    return table.index.tolist(), {str(name): (str(cells.dtype), cells.tolist()) for name, cells in table.items()}


def _as_table(index: list, columns: dict[str, tuple[str, list[Any]]]) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(cells, pd.Index(index, int), kind) for name, (kind, cells) in columns.items()})
