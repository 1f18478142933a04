"""`token create`, `list` and `revoke`. They work whether or not `serve` runs."""

import sys
import time
from typing import Annotated

import typer

from agentspoor.pipeline.cli.options import ConfigFile, RowFormat
from agentspoor.pipeline.cli.state import opened_state
from agentspoor.pipeline.cli.tables import iso_time, print_rows
from agentspoor.pipeline.config import load_config
from agentspoor.pipeline.tokens.roles import Role

app = typer.Typer(help="Named tokens with roles.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="Whose token it is. The audit ledger keeps this name.")]


@app.command()
def create(
    name: Name,
    role: Annotated[list[Role], typer.Option(case_sensitive=False, help="Repeat it for more roles.")],
    config_file: ConfigFile = None,
) -> None:
    """Print a new token."""
    from agentspoor.pipeline.state.own_events import event_reader
    from agentspoor.pipeline.tokens import registry

    config = load_config(config_file)
    with opened_state(config) as (state, keys):
        print(registry.create(state, event_reader(config, keys), name, role))
    print("Keep this token: it cannot be shown again.", file=sys.stderr)


@app.command()
def revoke(name: Name, config_file: ConfigFile = None) -> None:
    """End a token. It works nowhere once this returns."""
    from agentspoor.pipeline.erasure.journal import tell_backups
    from agentspoor.pipeline.state.own_events import event_reader
    from agentspoor.pipeline.tokens import callers, registry

    config = load_config(config_file)
    with opened_state(config) as (state, keys):
        registry.revoke(state, event_reader(config, keys), name)
        if not config.state.url:  # else no backup holds it
            tell_backups(config.data_dir, keys.check_values()["identity"][0], state)
    time.sleep(callers.REMEMBERED_SECONDS)
    print(f"The token {name} is revoked.")


@app.command("list")
def list_tokens(output: RowFormat = "table", config_file: ConfigFile = None) -> None:
    """Show the tokens' names and roles, revoked ones too."""
    from agentspoor.pipeline.tokens import registry

    with opened_state(load_config(config_file)) as (state, _):
        rows = [
            {
                "name": t.name,
                "roles": t.roles,
                "created": iso_time(t.created_at),
                "revoked": "" if t.revoked_at is None else iso_time(t.revoked_at),
            }
            for t in registry.listed(state)
        ]
    print_rows(rows, output)
