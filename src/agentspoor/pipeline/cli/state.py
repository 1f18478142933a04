"""The state database, for commands that work whether or not `serve` runs."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from agentspoor.pipeline.config import Config
from agentspoor.pipeline.keys import Keys, load_keys

if TYPE_CHECKING:
    from agentspoor.pipeline.state.database import StateDatabase


@contextmanager
def opened_state(config: Config) -> Iterator[tuple["StateDatabase", Keys]]:
    from agentspoor.pipeline.state.database import StateDatabase

    keys = load_keys(config.data_dir, config.keys)
    with closing(StateDatabase(config, keys)) as state:
        yield state, keys
