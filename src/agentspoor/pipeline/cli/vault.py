"""`evidence`."""

import getpass
import json
from typing import Annotated

import typer

from agentspoor.pipeline.cli.options import ConfigFile
from agentspoor.pipeline.cli.state import opened_state
from agentspoor.pipeline.cli.tables import iso_time
from agentspoor.pipeline.config import load_config
from agentspoor.pipeline.erasure.exports import record_output
from agentspoor.pipeline.errors import UserError


def evidence(
    action_id: Annotated[str, typer.Argument(help="As in the `audit_events` view.")],
    reason: Annotated[str, typer.Option(help="Why. The audit ledger keeps it.")],
    config_file: ConfigFile = None,
) -> None:
    """Print an action's full payloads from the vault. It takes the vault key, and is an audit event."""
    from agentspoor.pipeline.state.outbox import enqueue
    from agentspoor.pipeline.state.own_events import event_reader, redacted
    from agentspoor.pipeline.vault.sealing import unseal
    from agentspoor.pipeline.vault.vault import Vault

    if not reason.strip():
        raise UserError("--reason is empty: say why you open the vault")
    config = load_config(config_file)
    with opened_state(config) as (state, keys):
        found = Vault(config, state).of_action(action_id.strip().encode(errors="replace").decode())
        if not found:
            raise UserError("the vault holds nothing of this action, or no longer")
        opened = [(one.created_at, unseal(keys, one)) for one in reversed(found)]
        event = {
            "event_type": "vault.opened",
            "subject": {"by": getpass.getuser(), "action_id": found[0].action_id},
            "conversation_id": found[0].conversation_id,
            "trace_id": found[0].trace_id,
            "reason": reason.encode(errors="replace").decode(),
        }
        events = redacted(event_reader(config, keys), [event], "system")
        with state.writing() as db:
            enqueue(db, events)
    record_output(config.data_dir, "evidence")
    for time, one in opened:
        print(json.dumps({"kept_at": iso_time(time), "part": one.part, "json": one.text}))
