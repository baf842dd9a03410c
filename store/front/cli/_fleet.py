"""Commands that run programs on many machines."""

from typing import TYPE_CHECKING, Any

import click

from store.front.cli import _options as options
from store.front.cli import _run_options as flags
from store.front.cli._options import open_store
from store.front.cli._output import listing, report, say
from store.front.cli._rows import tell_what_is_left_out
from store.program import counted, needs_extra

if TYPE_CHECKING:
    from store.front.workers import Queue
    from store.repository import Repository


def _open_queue() -> "tuple[Repository, Queue]":
    from store.repository import names_a_file

    with needs_extra("worker"):
        from store.front.workers import Queue

    # A worker may be the first to reach an empty PostgreSQL database, so it creates the store. It
    # never creates a SQLite file, because a queue needs a server.
    repository = open_store(create=not names_a_file(click.get_current_context().meta.get("db")))
    return repository, Queue(repository)


@click.command()
@flags.programs
@flags.rows
@flags.inputs
@flags.repair
@flags.mend
@options.changes
def enqueue(names: tuple[str, ...], everything: bool, as_json: bool, **given: Any) -> None:
    """Queue programs for `store worker`. Secrets come from the worker's environment."""
    from store.front.tasks import select_programs
    from store.program import system_user

    patterns = flags.patterns(names, everything)
    rows = flags.row_selection(names, given)
    repository, queue = _open_queue()
    given["actor"] = given["actor"] or system_user()
    chosen = flags.run_options(**given)
    if rows:
        queued, round = queue.enqueue_rows(names[0], chosen, rows)
        tell_what_is_left_out(round)
        text = f"Queued {counted(len(queued), 'row')}. `store runs {round.batch.id}` shows each."
    else:
        queued = queue.enqueue(select_programs(repository, patterns), chosen)
        text = "\n".join(job.line() for job in queued)
    report(as_json, [job._asdict() for job in queued], text)


@click.command()
@flags.jobs
@click.option("--until-empty", is_flag=True, help="Stop when no job is waiting.")
@flags.repairers
@flags.agent
@flags.disposable
@flags.browser
@options.db
def worker(jobs: int, until_empty: bool, **given: Any) -> None:
    """Run queued programs, and report jobs whose worker died."""
    from store.browser import Browser

    queue, chosen = _open_queue()[1], flags.run_options(**given, mend=bool(given["agent"]))
    with Browser(headed=chosen.headed) as browser:
        browser.make_ready()  # a worker with no browser must take no job
        say("Waiting for jobs.")
        queue.work(
            chosen,
            browser,
            jobs=jobs,
            until_empty=until_empty,
            tell=lambda j: say(j.line(), j.state),
        )


@click.command("jobs")
@click.option(
    "--lost-after",
    type=click.IntRange(3, 86_400),
    default=30,
    metavar="SECONDS",
    help="Count a job as lost if its worker has been silent for this long. Default: 30.",
)
@click.option(
    "--limit",
    type=click.IntRange(1, 10**6),
    default=100,
    help="Show only the newest N. Default: 100.",
)
@options.tabulates
def list_jobs(lost_after: int, limit: int, **form: bool) -> None:
    """List queued, running, finished and lost jobs."""
    columns: dict[str, Any] = {
        "job": lambda job: job.id,
        "program": lambda job: job.program,
        "state": lambda job: job.state,
        "run": lambda job: job.run_id,
        "message": lambda job: job.message,
    }
    found = _open_queue()[1].jobs(limit, lost_after)
    listing(found, columns, lambda job: job._asdict(), empty="No jobs.", **form)
