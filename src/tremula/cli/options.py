"""The options that many commands have, each declared once."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from tremula.pipelines.sources import Labels, Sources, Storing

Counts = Annotated[
    Path | None, Parameter(help="A .h5ad or .zarr file with the layers a1 and a2. Or give tables, with --a1.")
]
Folder = Annotated[Path, Parameter(help="Folder for the results and the report.")]
CountsFile = Annotated[Path, Parameter(help="The .h5ad or .zarr file to write.")]
NoReport = Annotated[bool, Parameter(help="Write no report.")]
Quiet = Annotated[bool, Parameter(help="No progress bars and no summary. Errors and warnings still show.")]
Threads = Annotated[
    int | None,
    Parameter(help="The most threads to use. Results do not depend on it.", validator=validators.Number(gte=1)),
]
Block = Annotated[str | None, Parameter(group="On a cluster")]
Join = Annotated[
    list[Path] | None,
    Parameter(
        help="The folders of all blocks. With the same counts and options, the results are those of a single run.",
        consume_multiple=True,
        group="On a cluster",
    ),
]

Input = Annotated[Sources, Parameter(name="*", group="Input")]
Annotations = Annotated[Labels, Parameter(name="*", group="Annotations")]
StoringOptions = Annotated[Storing, Parameter(name="*", group="Annotations")]
OPTIONS = Parameter(name="*", group="Analysis")
