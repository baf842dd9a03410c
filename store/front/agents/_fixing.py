"""The strategy of an MCP client: each stop goes to the client, and its answer is the next move."""

import base64
from collections.abc import Callable
from functools import partial

from store.front.agents._paused import PausedRun
from store.repair import AgentMove, AgentTools, FixSession

PICTURE = "picture"  # in a stop, the key of a PNG in base 64


def fix_with_a_client(
    paused: PausedRun,
    name: str,
    require: Callable[[str, str], None],
    session: FixSession,
    search: Callable[[], None],
) -> None:
    """Send each stop to the client and make the move that it answers with, until the fix ends.

    `require(permission, deed)` raises unless the store's owner has given that permission.
    """
    require_secrets = partial(
        require, "secrets", "move a secret or a local file, or edit text by keys"
    )
    tools = AgentTools(session, name, require_secrets)
    search()
    while session.stop and not session.why_over:
        picture = {PICTURE: base64.b64encode(tools.picture).decode()} if tools.picture else {}
        move = paused.ask(tools.view() | picture, AgentMove)
        if move is None or move.move == "quit":
            return
        tools.make(move)
        search()
