"""Commands that show the store as web pages, and that serve it to agents."""

import contextlib
import os
import socket
import threading
from pathlib import Path
from typing import Any

import click

from store.front.cli import _options as options
from store.front.cli import _run_options as flags
from store.front.cli._options import open_store
from store.front.cli._output import report, say
from store.program import Code, ProgramError, needs_extra


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8700,
    help="The port to listen on. Default: 8700.",
)
@click.option(
    "--host",
    default="127.0.0.1",
    help="The address to listen on. Default: 127.0.0.1. Any but loopback needs $STORE_WEB_TOKEN.",
)
@click.option("--read-only", is_flag=True, help="Allow no approving or rejecting.")
@click.option(
    "--user-header",
    metavar="NAME",
    help="The header in which a proxy that signs users in passes the user's name.",
)
@click.option(
    "--verify-every",
    type=click.IntRange(1, 10**6),
    default=60,
    metavar="SECONDS",
    help="Wait at least this long before verifying the store again. Default: 60.",
)
@options.actor
@options.db
def serve(
    port: int,
    host: str,
    read_only: bool,
    user_header: str | None,
    verify_every: int,
    actor: str | None,
) -> None:
    """Show programs, repairs and the review queue in a browser."""
    with needs_extra("web"):
        import python_multipart  # noqa: F401
        import uvicorn

        from store.front.web import Site

    token = os.environ.get("STORE_WEB_TOKEN") or None
    if len(token or "") < 16 and (token or host not in ("127.0.0.1", "localhost", "::1")):
        raise ProgramError(
            Code.INVALID,
            "Beyond loopback, set STORE_WEB_TOKEN to an access token of at least 16 characters.",
        )
    site = Site(
        open_store(), token=token, read_only=read_only, actor=actor, user_header=user_header
    )
    family, shown = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        message = f"Cannot listen on {shown}:{port}: {error.strerror}. Try another --port."
        raise ProgramError(Code.INVALID, message) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    say(f"Serving on http://{shown}:{listener.getsockname()[1]}/ until Ctrl-C.")
    threading.Thread(target=site.keep_verifying, args=[verify_every], daemon=True).start()
    config = uvicorn.Config(site.app, log_level="warning", server_header=False, lifespan="off")
    with listener, contextlib.closing(site), contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


@click.command("report")
@click.argument("folder", type=options.FOLDER, metavar="DIR")
@options.reports
def write_report(folder: Path, as_json: bool) -> None:
    """Write the pages of `store serve` as files that open from disk."""
    from store.front.web import write_pages

    count, index = write_pages(open_store(), folder), folder / "index.html"
    report(as_json, {"files": count, "index": str(index)}, f"Wrote {count:,} files. Open {index}.")


@click.command()
@click.option(
    "--allow",
    "allowed",
    multiple=True,
    type=click.Choice(["approve", "edit", "scope", "secrets"]),
    help="Let the agent also decide held repairs (approve), change programs (edit), run them on "
    "other sites (scope), or use secrets and local files (secrets). Repeatable.",
)
@click.option(
    "--repair-timeout",
    type=click.FloatRange(0.1, 3600),
    default=120,
    metavar="SECONDS",
    help="How long a run waits for the agent. Default: 120.",
)
@flags.waits
@flags.repair
@flags.mend
@flags.browser
@options.actor
@options.db
def mcp(allowed: tuple[str, ...], repair_timeout: float, actor: str | None, **given: Any) -> None:
    """Serve an agent over the Model Context Protocol, on standard input and output."""
    with needs_extra("mcp"):
        from store.front.agents import Tools, serve_agent
    from store.program import system_user

    chosen = flags.run_options(actor=actor or f"agent of {system_user()}", **given)
    serve_agent(Tools(open_store(create=True), chosen, allowed, repair_timeout))
