"""The options that many commands have, each declared once."""

from typing import Annotated

from cyclopts import Parameter, validators

Threads = Annotated[
    int | None,
    Parameter(
        help="The most threads to use; by default, one for each core.",
        validator=validators.Number(gte=1),
    ),
]
