"""`erase`."""

import json
import logging
import sys
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Literal, TextIO

import msgspec
import typer

from agentspoor.pipeline.cli.options import ConfigFile
from agentspoor.pipeline.cli.tables import counted, iso_time, plain
from agentspoor.pipeline.config import load_config
from agentspoor.pipeline.errors import UserError
from agentspoor.pipeline.keys import load_keys
from agentspoor.pipeline.logs import configure_logging

if TYPE_CHECKING:
    from agentspoor.pipeline.erasure.eraser import Receipt

_CONVERSATIONS_SHOWN = 10


def erase(
    people: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PERSON]...", help="An e-mail address, a user id or a pseudonym."),
    ] = None,
    conversation: Annotated[list[str] | None, typer.Option(help="A conversation's id.")] = None,
    only_preview: Annotated[bool, typer.Option("--preview", help="Change nothing.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    output: Annotated[Literal["text", "json"], typer.Option("--format", case_sensitive=False)] = "text",
    config_file: ConfigFile = None,
) -> None:
    """Remove the content of every conversation that a person took part in. It cannot be undone."""
    from agentspoor.pipeline.cli.people import NAME_IS_NOT_ENOUGH, no_match, warn_of_misses
    from agentspoor.pipeline.control import Control
    from agentspoor.pipeline.core import forbid_core_dumps, parts_with_importer
    from agentspoor.pipeline.erasure import eraser
    from agentspoor.pipeline.erasure.subject import subject_of

    if not people and not conversation:
        raise UserError("name a person, or give --conversation")
    config = load_config(config_file)
    if not config.data_dir.is_dir():
        raise UserError(f"there is no data_dir {config.data_dir}: is this the right config?")
    forbid_core_dumps()
    configure_logging(logging.WARNING)
    keys, people, conversation = load_keys(config.data_dir, config.keys), people or [], conversation or []
    subject = subject_of(config, keys, people, conversation)
    with closing(Control(config, parts_with_importer)) as control:
        by_name = warn_of_misses(control, config, keys, people, conversation)
        if only_preview:
            receipt = control.call(eraser.preview, subject)
        else:
            if not yes:
                _print(control.call(eraser.preview, subject), sys.stderr, no_match(people))
                print("Erase this? It cannot be undone. [y/N] ", end="", file=sys.stderr, flush=True)
                if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                    raise UserError("nothing was erased; --yes erases without asking")
            receipt = control.call(eraser.erase, subject)
    if output == "json":
        erased_at = None if receipt.erased_at is None else iso_time(receipt.erased_at)
        fields = {"erased_at": erased_at, "destinations": [one._asdict() for one in receipt.destinations]}
        print(json.dumps(msgspec.structs.asdict(receipt) | fields, indent=2))
    else:
        _print(receipt, sys.stdout, no_match(people))
    if any(receipt.rows.values()):
        return
    if by_name:
        raise UserError(NAME_IS_NOT_ENOUGH)
    if not conversation:
        print("The id of a conversation goes after --conversation.", file=sys.stderr)
    elif receipt.erased_at:
        print(
            "Check the id, letter case included. What arrives under it later is erased too.", file=sys.stderr
        )


def _print(receipt: "Receipt", file: TextIO, if_empty: str) -> None:
    def say(line: str) -> None:
        print(plain(line).plain, file=file)

    if receipt.erased_at:
        say(f"Receipt {receipt.erasure_id}, erased at {iso_time(receipt.erased_at)}.")
    else:
        say("Preview.")
    if not any(receipt.rows.values()):
        say(f"{if_empty}.")
        return
    found = receipt.conversations
    say(
        f"The content of {counted(len(found), 'conversation')}, {counted(receipt.traces, 'trace')} "
        f"and {counted(receipt.actions, 'action')}. Ids, counts, amounts and external references stay."
    )
    if receipt.pseudonyms_stay_in:
        say(f"A pseudonym stays in {', '.join(receipt.pseudonyms_stay_in)}: ids and labels cannot change.")
    if found:
        more = ", ..." if len(found) > _CONVERSATIONS_SHOWN else ""
        say(f"  conversations: {', '.join(found[:_CONVERSATIONS_SHOWN])}{more}")
    for name, count in receipt.rows.items():
        say(f"  {name.replace('_', ' ')}: {count:,}")
    say(
        "Erase the copies here yourself:"
        if receipt.destinations
        else "No export or destination is on record."
    )
    for kind, name, is_certain in receipt.destinations:
        say(f"  {kind}: {name}" + ("" if is_certain else " (took data of that period)"))
    for folder in receipt.backups_not_told:
        say(f"Backups made in {folder} do not know of this: copy erasures-*.json from data_dir to them.")
    if receipt.erased_at and not receipt.left_the_disk:
        say("The store has yet to delete the replaced parts: a server waits for its old_parts_lifetime.")
