"""Commands on programs and their versions."""

from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from store.front.cli import _options as options
from store.front.cli._options import open_store
from store.front.cli._output import emit, listing, paged, report, say, show_changes, warn, when
from store.program import Code, ProgramError

if TYPE_CHECKING:
    from store.repository import Version

_paths = click.argument(
    "paths", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="PATH..."
)


@click.command()
@_paths
@click.option(
    "--force", is_flag=True, help="Store a file even if that undoes a newer change in the store."
)
@options.changes
def add(
    paths: tuple[Path, ...], force: bool, as_json: bool, reason: str, actor: str | None
) -> None:
    """Store programs from YAML or JSON files, or from folders of them.

    If one program cannot be stored, none is.
    """
    from store.files import add_files
    from store.files.formats import program_files

    files, unused = program_files(paths)
    programs = [(each.program, each.path.name) for each in files]
    added = add_files(open_store(create=True), programs, force=force, reason=reason, actor=actor)
    for path in unused:
        warn(f"{path} was not stored: it has no name, and no program here includes it.")
    announce_all(added, as_json, single=len(paths) == 1 and not paths[0].is_dir())


@click.command()
@_paths
@options.reports
@options.actor
@click.pass_context
def pull(ctx: click.Context, paths: tuple[Path, ...], as_json: bool, actor: str | None) -> None:
    """Merge what the store has changed into program files, and into imported Playwright suites.

    It exits with 1 if a program file had to be left as it is.
    """
    from store.files import pull as pull_changes

    try:
        repository = open_store()
    except ProgramError as error:  # on the first night, nothing has been added yet
        if error.code != Code.STORE_MISSING:
            raise
        repository = None
    written, left, has_left_a_file = pull_changes(repository, paths, actor)
    plain = [
        each._asdict()
        | {"old": each.old and each.old.plain(), "new": each.new and each.new.plain()}
        for each in written
    ]
    lines = [each.line() for each in written] or ["No file changed."]
    report(as_json, {"written": plain, "left": left}, "\n".join([*lines, *left]))
    ctx.exit(int(has_left_a_file))


def announce_all(versions: "list[tuple[Version, bool]]", as_json: bool, *, single: bool) -> None:
    if as_json and not single:
        emit([version.plain() for version, _ in versions])
        return
    for version, is_new in versions:
        announce(version, is_new, as_json)


def announce(version: "Version", is_new: bool, as_json: bool) -> None:
    name = f"{version.program}@{version.version}"
    text = f"Stored {name}." if is_new else f"{name} already has this definition."
    if is_new and version.changes_expect:
        text += " It changes an expect, and is marked so."
    report(as_json, version.plain(), text)


@click.command("list")
@click.option("--search", default="", help="Only programs whose name contains this text.")
@options.tabulates
def list_programs(search: str, **form: bool) -> None:
    """List the programs, with their health."""
    columns: dict[str, Any] = {
        "program": lambda p: p.name,
        "version": lambda p: p.version,
        "changed (UTC)": lambda p: when(p.changed),
        "health": lambda p: p.health,
        "last run": lambda p: p.last_task or "not yet",
        "held": lambda p: p.held or "",
    }
    empty = "No programs. `store add FILE` stores one, and `store demo` shows how it works."
    try:
        found = open_store().programs(search=search)
        empty = f"No programs have '{search}' in their name." if search else empty
    except ProgramError as error:  # before the first `store add`, there simply are none
        if error.code != Code.STORE_MISSING or click.get_current_context().meta.get("db"):
            raise
        warn(error.message)
        found = []
    listing(found, columns, lambda p: p.model_dump(), empty=empty, **form)


@click.command()
@click.argument("name", metavar="NAME[@N]")
@click.option(
    "--as-of",
    type=options.Moment(end_of_day=True),
    help="Show the version that was current at this time (UTC).",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["yaml", "json", "playwright"]),
    help="Print only the program, in this format. playwright gives a Python script.",
)
@options.reports
def show(name: str, as_of: datetime | None, form: str | None, as_json: bool) -> None:
    """Show a version of a program."""
    from store.files.formats import as_json as json_text
    from store.files.formats import as_playwright, as_yaml
    from store.program import split_version

    name, number = split_version(name)
    if (as_of and number) or (form and as_json):
        raise click.UsageError("Give either @N or --as-of, and either --format or --json.")
    version = open_store().get(name, number, as_of=as_of)
    if as_json:
        previous = version.previous_definition
        both = {
            "definition": version.definition.plain(),
            "previous_definition": previous and previous.plain(),
        }
        emit(version.plain() | both)
        return
    if not form:
        heading = (
            f"{name}@{version.version}: {version.kind} by {version.actor}, {when(version.at)} UTC"
        )
        for line in (heading, *version.reason.splitlines(), f"digest {version.digest}"):
            say(f"# {line}", "cyan")
    if form == "playwright":
        click.echo(as_playwright(version.definition), nl=False)
    else:
        click.echo((json_text if form == "json" else as_yaml)(version.definition), nl=False)


@click.command()
@click.argument("name", required=False)
@click.option(
    "--changed-expect", is_flag=True, help="Only versions that changed a condition (an expect)."
)
@options.period
@options.limit
@options.tabulates
def log(
    name: str | None,
    changed_expect: bool,
    since: datetime | None,
    until: datetime | None,
    limit: int | None,
    **form: bool,
) -> None:
    """List the versions of a program, or of all."""
    from store.repository import origin_of_edit

    repository = open_store()
    fetch = partial(
        repository.history, name, changes_expect=changed_expect, since=since, until=until
    )

    def origin(version: "Version") -> str | None:
        is_verified_edit = version.kind == "edit" and version.run_id
        return repository.read(origin_of_edit, version) if is_verified_edit else None

    columns: dict[str, Any] = {
        "version": lambda v: f"{v.program}@{v.version}",
        "kind": lambda v: v.kind + (f" to {v.restores}" if v.restores else ""),
        "from": lambda v: origin(v) or "",
        "when (UTC)": lambda v: when(v.at),
        "actor": lambda v: v.actor,
        "expect": lambda v: "changed" if v.changes_expect else "",
        "reason": lambda v: v.reason,
        "verified by run": lambda v: v.run_id or "",
    }
    versions = paged(fetch, limit, whole=any(form.values()))
    listing(
        versions,
        columns,
        lambda v: v.plain() | {"origin": origin(v)},
        empty="No such versions.",
        **form,
    )


@click.command()
@click.argument("versions", nargs=-1, required=True, metavar="NAME[@N] [NAME@M]")
@options.reports
def diff(versions: tuple[str, ...], as_json: bool) -> None:
    """Show what a version changed, or how two versions differ.

    `store diff NAME N M` is short for `store diff NAME@N NAME@M`.
    """
    from store.program import diff as changes_between
    from store.program import split_version
    from store.repository import expect_changed_between

    first, *rest = versions
    name = split_version(first)[0]
    named = [f"{name}@{each}" if each.isdigit() else each for each in rest]
    named = named if len(named) == 2 else [first, *named]
    if len(rest) > 2:
        raise click.UsageError("Name one version, or two.")
    repository = open_store()
    picked = [repository.get(*split_version(each)) for each in named]
    new = picked[-1]
    old = picked[0] if len(picked) == 2 else repository.get(name, max(new.version - 1, 1))
    changes = changes_between(old.definition, new.definition)
    has_changed_one = repository.read(expect_changed_between, old, new)
    changes = [e.copy_with(changes_expect=e.changes_expect and has_changed_one) for e in changes]
    if as_json:
        emit({"from": old.version, "to": new.version, "changes": [c.model_dump() for c in changes]})
        return
    say(
        f"{old.program}@{old.version} -> {new.program}@{new.version}"
        + ("" if changes else ": no change")
    )
    show_changes(changes)


@click.command()
@click.argument("name", metavar="NAME[@N]")
@click.argument("to", metavar="[N]", type=int, required=False)
@options.changes
def rollback(name: str, to: int | None, as_json: bool, reason: str, actor: str | None) -> None:
    """Go back to version N, by storing it again as a new version.

    Without N, go back to the version before the current one.
    """
    from store.program import split_version

    name, number = split_version(name)
    version = open_store().rollback(name, number if to is None else to, reason=reason, actor=actor)
    announce(version, True, as_json)


@click.command()
@click.argument("name")
@click.option("--undo", is_flag=True, help="Bring a retired program back.")
@options.changes
def retire(name: str, undo: bool, as_json: bool, reason: str, actor: str | None) -> None:
    """Stop a program from running and changing. Its history stays."""
    open_store().retire(name, undo=undo, reason=reason, actor=actor)
    report(
        as_json,
        {"program": name, "retired": not undo},
        f"{name} is {'active' if undo else 'retired'}.",
    )


@click.command()
@click.option(
    "--report",
    "of_a_report",
    is_flag=True,
    help="Print the schema of a report for `store submit` instead.",
)
@options.json_flag
def schema(of_a_report: bool, as_json: bool) -> None:
    """Print the JSON Schema of a program, for editors."""
    from store.program import Program, Report

    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    if of_a_report:
        emit(dialect | Report.model_json_schema())
        return

    document = Program.model_json_schema()
    steps = document["properties"]["steps"]
    include = {"properties": {"include": {"type": "string"}}, "additionalProperties": False}
    steps["items"] = {
        "anyOf": [steps["items"], {"type": "object", "required": ["include"], **include}]
    }
    document["properties"]["$schema"] = {"type": "string"}
    emit(dialect | document)
