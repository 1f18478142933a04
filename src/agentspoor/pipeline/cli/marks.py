"""`marks list` and `remove`. They work whether or not `serve` runs."""

from typing import TYPE_CHECKING, Annotated

import typer

from agentspoor.pipeline.cli.options import ConfigFile, RowFormat
from agentspoor.pipeline.cli.state import opened_state
from agentspoor.pipeline.cli.tables import counted, print_rows
from agentspoor.pipeline.config import load_config
from agentspoor.pipeline.errors import UserError

if TYPE_CHECKING:
    from agentspoor.processors.redaction.schemas import Mark

app = typer.Typer(help="The fields that tools' schemas have marked as sensitive.", no_args_is_help=True)


@app.command("list")
def list_marks(output: RowFormat = "table", config_file: ConfigFile = None) -> None:
    """Show the stored marks, oldest first. `*` stands for every tool, or every field."""
    from agentspoor.pipeline.state.schema_marks import stored_marks

    with opened_state(load_config(config_file)) as (state, _), state.reading() as db:
        marks = stored_marks(db)
    _print(marks, output)


@app.command()
def remove(
    ids: Annotated[list[int] | None, typer.Argument(metavar="ID...", help="From `marks list`.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Remove every mark.")] = False,
    config_file: ConfigFile = None,
) -> None:
    """End marks. Their fields are no longer hidden, until a schema marks them again."""
    from agentspoor.pipeline.state.schema_marks import remove_marks, stored_marks

    if bool(ids) == everything:
        raise UserError("give either ids from `marks list`, or --all")
    with opened_state(load_config(config_file)) as (state, _), state.writing() as db:
        stored = stored_marks(db)
        chosen = set(ids or stored)
        if unknown := chosen - stored.keys():
            raise UserError(f"no mark has the id {min(unknown)}, so none was removed: see `marks list`")
        remove_marks(db, chosen)
    print(f"Removed {counted(len(chosen), 'mark')}.")
    _print({id: stored[id] for id in sorted(chosen)}, "table")


def _print(marks: "dict[int, Mark]", output: RowFormat) -> None:
    rows = [{"id": id, "tool": m.tool or "*", "field": m.path, "action": m.action} for id, m in marks.items()]
    print_rows(rows, output)
