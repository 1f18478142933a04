"""What all subcommands take."""

from pathlib import Path
from typing import Annotated, Literal

import typer

ConfigFile = Annotated[
    Path | None,
    typer.Option(
        "--config", metavar="FILE", help="The config file.", show_default="./config.yaml, if there is one"
    ),
]
RowFormat = Annotated[Literal["table", "json"], typer.Option("--format")]
