"""Options that mean the same thing have the same name in every command."""

import pandas as pd
import pytest

import tremula as tr
from tremula.cli import app, load_commands


def commands(group=app, path=()):
    load_commands([])
    if path and group.default_command:
        yield " ".join(path), group.assemble_argument_collection(parse_docstring=True)
    for name in group:
        if not name.startswith("-"):
            yield from commands(group[name], (*path, name))


def test_every_command_has_the_shared_options_and_explains_its_own():
    found = dict(commands())
    assert {"analyze", "import tables", "xci skew", "siblings penetrance"} <= set(found)
    for command, arguments in found.items():
        names = {name for argument in arguments for name in argument.names}
        assert {"--out", "--threads", "--quiet"} <= names, command
        assert "--where" in names or "--a1" not in names or command.startswith("import"), command
        assert all(argument.parameter.help for argument in arguments if argument.show), command


def test_size_factors_of_some_cells(command, tmp_path):
    reads, obs = [[1, 5], [9, 1], [4, 20]], pd.DataFrame({"organ": ["liver", "brain", "liver"]}, list("abc"))
    tr.io.write(tr.make_counts(reads, reads, obs=obs), path := tmp_path / "counts.h5ad")
    command("size-factors", path, "--method=deseq2", "--where=organ=liver", "--no-report", "--out", tmp_path / "out")
    table = pd.read_csv(tmp_path / "out/size_factors.tsv", sep="\t")
    assert table.to_dict("list") == {"cell": ["a", "c"], "n_reads": [12, 48], "size_factor": pytest.approx([0.5, 2])}
