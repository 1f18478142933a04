"""The `agentspoor` command. Only the subcommand that runs is imported, so that each starts quickly."""

import sys
from collections.abc import Iterable
from pkgutil import resolve_name
from typing import Annotated

import typer

from agentspoor import __version__
from agentspoor.pipeline.errors import UserError

_COMMANDS = {
    "serve": "serve:serve",
    "demo": "demo:demo",
    "validate": "serve:validate",
    "sql": "sql:sql",
    "ingest": "ingest:ingest",
    "trace": "trace:trace",
    "compare": "compare:compare",
    "judge": "judge:judge",
    "doctor": "doctor:doctor",
    "redact": "redact:redact",
    "pseudonym": "redact:pseudonym",
    "rotate-key": "redact:rotate_key",
    "marks": "marks:app",
    "audit": "audit:app",
    "erase": "erase:erase",
    "export": "export:export",
    "check": "check:check",
    "backup": "backup:backup",
    "restore": "backup:restore",
    "evidence": "vault:evidence",
    "open": "serve:open_link",
    "token": "token:app",
}


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"agentspoor {__version__}")
        raise typer.Exit


def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def app_with(names: Iterable[str] = _COMMANDS) -> typer.Typer:
    app = typer.Typer(
        help="An OpenTelemetry pipeline for AI agents.",
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # they can show local variables, and so raw data
    )
    for name in names:
        command = resolve_name(f"{__name__}.{_COMMANDS[name]}")
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    try:
        app_with(_COMMANDS.keys() & sys.argv[1:2] or _COMMANDS)(prog_name="agentspoor")
    except UserError as error:
        sys.exit(f"agentspoor: {error}")
