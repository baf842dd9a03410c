"""The tools, over the official SDK."""

import asyncio
import functools
import json
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, ImageContent, TextContent, ToolAnnotations

from store.front.agents._fixing import PICTURE
from store.front.agents._paused import CANCELLED
from store.front.agents._tools import MAX_RUNS, Tools
from store.program import PRODUCT_VERSION, ProgramError

_INSTRUCTIONS = (
    "A versioned store of browser programs. When a site renames a control, a run may repair that "
    "step's target and nothing else, and the repair is kept only if the whole task then passes."
)


def serve_agent(tools: Tools) -> None:
    server: MCPServer[Any] = MCPServer(
        "program-store", instructions=_INSTRUCTIONS, version=PRODUCT_VERSION, log_level="WARNING"
    )
    reads = (tools.list_programs, tools.get_program, tools.get_history, tools.list_repairs)
    changes = (
        tools.add_program,
        tools.run_program,
        tools.answer_repair,
        tools.review_repair,
        tools.fix_program,
        tools.fix_step,
        tools.wait_for_run,
    )
    for tool in (*reads, tools.list_held, tools.get_schema, *changes):
        hints = ToolAnnotations(read_only_hint=tool not in changes)
        server.add_tool(_explained(tool), annotations=hints)
    try:
        asyncio.run(_serve(server))
    finally:
        tools.close()


async def _serve(server: MCPServer[Any]) -> None:
    # Each run under way holds a thread, and other calls must still be answered.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(4 * MAX_RUNS))
    await server.run_stdio_async()


def _explained(tool: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(tool)
    async def call(**arguments: Any) -> Any:
        CANCELLED.set(cancelled := threading.Event())
        try:
            return _with_its_picture(await asyncio.to_thread(tool, **arguments))
        except asyncio.CancelledError:
            cancelled.set()
            raise
        except ProgramError as error:
            raise ToolError(str(error)) from None

    return call


def _with_its_picture(answer: dict[str, Any]) -> Any:
    """A screenshot goes to the client as an image, beside the stop that it shows."""
    if PICTURE not in answer or answer.get("state") != "paused":
        return answer
    stop = {key: value for key, value in answer.items() if key != PICTURE}
    text = TextContent(type="text", text=json.dumps(stop, ensure_ascii=False))
    image = ImageContent(type="image", data=answer[PICTURE], mime_type="image/png")
    return CallToolResult(content=[text, image], structured_content=stop)
