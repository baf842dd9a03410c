"""The MCP server."""

from store.agents._server import serve_agent as serve_agent
from store.agents._tools import Tools as Tools
