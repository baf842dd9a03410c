"""The `store` command."""

from store.front.cli._main import main as main
