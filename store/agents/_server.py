"""The tools, over the official SDK."""

import functools
from collections.abc import Callable
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from store.agents._tools import Tools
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
    changes = (tools.add_program, tools.run_program, tools.answer_repair, tools.review_repair)
    for tool in (*reads, tools.get_schema, *changes):
        hints = ToolAnnotations(read_only_hint=tool not in changes)
        server.add_tool(_explained(tool), annotations=hints)
    try:
        server.run("stdio")
    finally:
        tools.close()


def _explained(tool: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(tool)
    def call(**arguments: Any) -> Any:
        try:
            return tool(**arguments)
        except ProgramError as error:
            raise ToolError(str(error)) from None

    return call
