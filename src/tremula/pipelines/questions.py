"""A command whose answer is a few tables and a page: ``xci`` and ``siblings``."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

import pandas as pd

from tremula.io.outputs import check_folder, result_folder, write_table
from tremula.pipelines.load import load
from tremula.pipelines.results import REPORT
from tremula.pipelines.run import Run, paths_in
from tremula.pipelines.sources import Sources
from tremula.report.analysis_methods import shown
from tremula.report.page import Finding, Page
from tremula.settings import flag

Tables = Mapping[str, pd.DataFrame]


@dataclass(frozen=True)
class Question:
    """How a command makes its tables from counts, if it takes any, and settings; and how it presents them."""

    command: str
    tables: Callable[..., Tables]
    findings: Callable[[Tables], list[str]]
    page: Callable[[Tables, Any], Page]

    def answer(
        self, settings: Any, out: Path, run: Run, counts: tuple[Path | None, Sources] | None, *, report: bool
    ) -> list[str]:
        """Read, compute and write. Return the findings."""
        options = asdict(settings)
        given = paths_in([options, counts])
        given += [Path(item) for item in options.get("x_scaffolds", ()) if Path(item).is_file()]
        check_folder(out, [REPORT] * report, given, command=self.command)
        data = [load(*counts, run)] if counts else []
        with run.stage("compute"):
            tables = self.tables(*data, settings)
        findings = self.findings(tables)

        def record() -> dict[str, Any]:
            return {"options": options, "seed": options.get("seed"), **run.record()}

        with result_folder(out, record, given, command=self.command) as folder:
            with run.stage("write"):
                for name, table in tables.items():
                    write_table(table, folder / f"{name}.tsv")
            if report:
                with run.stage("report"):
                    page = replace(
                        self.page(tables, settings),
                        facts={"Input": ", ".join(path.name for path in dict.fromkeys(given))} if given else {},
                        notes=run.notes,
                        findings=[Finding(line) for line in findings],
                        settings=_changed(settings),
                    )
                    (folder / REPORT).write_text(page.html(), "utf-8")
        return findings


def _changed(settings: Any) -> dict[str, str]:
    """The method, and every option that is not at its default."""
    values = {field.name: getattr(settings, field.name) for field in fields(settings) if field.name != "threads"}
    defaults = {field.name: field.default for field in fields(settings)} | {"method": None}
    if "x_scaffolds" in values:
        values["x_scaffolds"] = tuple(map(Path, values["x_scaffolds"]))
    return {flag(name): shown(value) for name, value in values.items() if shown(value) != shown(defaults[name])}
