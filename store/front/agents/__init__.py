"""The MCP server."""

from store.front.agents._server import serve_agent as serve_agent
from store.front.agents._tools import Tools as Tools
