"""Commands that make programs and improve them."""

import re
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from store.front.cli import _options as options
from store.front.cli import _run_options as flags
from store.front.cli._options import open_store
from store.front.cli._output import emit, say, warn
from store.front.cli._programs import announce
from store.program import Code, ProgramError

if TYPE_CHECKING:
    from store.front.tasks import Suggestion
    from store.program import Program


@click.command("import")
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--force", is_flag=True, help="Store it even if that undoes a committed repair.")
@options.changes
def import_file(path: Path, as_json: bool, **how: Any) -> None:
    """Store Playwright traces, a Chrome DevTools Recorder file or a Selenium IDE project.

    PATH may be a folder, such as test-results. Then each trace in it is one test. A blob report
    is read in the same way.
    """
    from store.files import add_import, with_secret_names
    from store.files.imports import read_recordings

    recordings = read_recordings(path)
    repository = open_store(create=True)
    result: dict[str, list[Any]] = {"imported": [], "skipped": [], "notes": []}
    for each in with_secret_names(repository, recordings):
        try:
            if not each.program:
                raise ProgramError(Code.INVALID, each.reason)
            version, is_new = add_import(
                repository, each.program, each.source or path.name, each.lines, **how
            )
        except ProgramError as error:
            if error.is_the_stores:
                raise
            result["skipped"].append({"name": each.name, "reason": error.message})
            if not as_json:
                say(f"Skipped {each.name}: {error.message.rstrip('.')}.", "skipped")
            continue
        result["imported"].append(version.program)
        result["notes"] += [{"name": version.program, "note": note} for note in each.notes]
        if not as_json:
            done = "Imported" if is_new else "Already imported:"
            say(f"{done} {version.program}@{version.version}.", bold=True)
            _advise(version.definition, each.notes)
    if as_json:
        emit(result)
    elif not recordings:
        say(f"{path} has no tests.")


@click.command()
@click.argument("name")
@click.argument("url")
@click.option("--storage-state", type=options.FILE, help="A saved login to start with.")
@flags.certificates
@click.option(
    "--debug-port",
    type=click.IntRange(1, 65535),
    help="Let a tool control the browser on this port, by the Chrome DevTools Protocol.",
)
@click.option("--headless", is_flag=True, help="With --debug-port: show no window.")
@options.changes
def record(
    name: str,
    url: str,
    storage_state: Path | None,
    ignore_certificate_errors: bool,
    debug_port: int | None,
    headless: bool,
    as_json: bool,
    reason: str,
    actor: str | None,
) -> None:
    """Open a browser, and store what you do in it as a program."""
    from store.browser import Browser
    from store.files import head_of
    from store.files.formats import program_from
    from store.front.tasks import record as watch
    from store.program import literal, printable

    program_from({"name": name, "steps": [{"action": "goto", "url": literal(url)}]}, "record")
    if headless and not debug_port:
        raise click.UsageError("--headless needs --debug-port, or nobody could use the browser.")
    repository = open_store(create=True)
    if head_of(repository, name):
        repository.start(name)  # refuse a retired program now, and not after the recording
        click.echo(printable(f"'{name}' exists. The recording will be its next version."), err=True)
    arguments = (f"--remote-debugging-port={debug_port}",) if debug_port else ()
    with Browser(headed=not headless, arguments=arguments) as browser:
        recording = watch(
            name,
            url,
            browser,
            flags.run_options(
                storage_state=storage_state, ignore_certificate_errors=ignore_certificate_errors
            ),
            tell=lambda line: click.echo(printable(line), err=True),
        )
    if not recording.program:
        raise ProgramError(Code.INVALID, f"Nothing was stored: {recording.reason}.")
    announce(
        repository.add(recording.program, reason=reason or "recorded", actor=actor), True, as_json
    )
    if not as_json:
        _advise(recording.program, recording.notes)


@click.command()
@click.argument("name")
@click.option("--yes", "-y", is_flag=True, help="Accept the first suggestion for each step.")
@flags.inputs
@flags.browser
@options.changes
@click.pass_context
def suggest(ctx: click.Context, /, name: str, yes: bool, as_json: bool, **given: Any) -> None:
    """Run a program, and suggest conditions that would show that each step worked."""
    from store.front.cli._telling import tell_result
    from store.front.tasks import suggest as run_and_watch
    from store.front.tasks import unchecked_writes, with_conditions
    from store.front.wording import RunView

    repository = open_store()
    head = repository.get(name)
    result, offers, refusals = run_and_watch(repository, name, flags.run_options(**given))
    for line in refusals:
        warn(line)
    if result.task == "failed":
        emit(result.plain()) if as_json else tell_result(
            result, RunView(result.record, head.definition, result.stored)
        )
        ctx.exit(1)
    accepted = list({each.step_index: each for each in reversed(offers)}.values())[::-1]
    unchecked = unchecked_writes(head.definition, result.record.writes, offers)
    if not as_json:
        _list_offers(head.definition, offers)
        for write in unchecked:
            warn(
                f"Step {write.step_index + 1} sent {write.request}, and no condition was found "
                "that shows its result. Add one with `store edit`."
            )
    if not yes:
        accepted = _choose(offers, accepted) if offers and not as_json else []
    version = head
    if accepted:
        version = repository.add(
            with_conditions(head.definition, accepted),
            reason=given["reason"] or "added suggested conditions",
            actor=given["actor"],
            base=head.version,
        )
    if as_json:
        listed = [
            {"step_index": each[0], "condition": each[1].plain(), "accepted": each in accepted}
            for each in offers
        ]
        writes = [each.model_dump(include={"step_index", "request"}) for each in unchecked]
        emit({"suggestions": listed, "unchecked_writes": writes, "version": version.version})
    elif accepted:
        announce(version, True, False)


def _list_offers(program: "Program", offers: "list[Suggestion]") -> None:
    for number, (index, condition) in enumerate(offers, 1):
        if number == 1 or offers[number - 2].step_index != index:
            say(f"After step {index + 1}, {program.steps[index]}:", bold=True)
        say(f"  {number}. {condition}")
    if not offers:
        say("No step that lacks a condition changed the page's text, title or address.")


def _choose(offers: "list[Suggestion]", firsts: "list[Suggestion]") -> "list[Suggestion]":
    choices = {str(number): each for number, each in enumerate(offers, 1)}
    while True:
        click.echo("Numbers to accept, y for each step's first, or Enter for none: ", nl=False)
        words = re.findall(r"[^\s,]+", sys.stdin.readline().lower())
        if words in (["y"], ["yes"]):
            return firsts
        if set(words) <= choices.keys():
            return [each for number, each in choices.items() if number in words]


@click.command()
@click.argument("which", metavar="FILE|NAME[@N]")
@click.option("--strict", is_flag=True, help="Exit with 1 if it lists any problem.")
@options.reports
@click.pass_context
def check(ctx: click.Context, which: str, strict: bool, as_json: bool) -> None:
    """Validate a program, and list unrepairable steps and likely secrets. Needs no browser."""
    from store.files.formats import load_program
    from store.front.wording import findings
    from store.program import split_version

    if Path(which).is_file() or which.lower().endswith((".yaml", ".yml", ".json")):
        program = load_program(which)
    else:
        program = open_store().get(*split_version(which)).definition
    found = list(findings(program))
    if as_json:
        listed = [each.model_dump() for each in found]
        emit({"name": program.name, "digest": program.digest, "findings": listed})
    else:
        say(f"{program.name} is valid" + (", but:" if found else ", and can be repaired."))
        for each in found:
            index = each.step_index
            place = "" if index is None else f"step {index + 1} ({program.steps[index].action}), "
            say(f"  {place}{each.kind}: {each.message}", "yellow")
    ctx.exit(1 if strict and found else 0)


@click.command()
@click.argument("name")
@options.changes
def edit(name: str, as_json: bool, reason: str, actor: str | None) -> None:
    """Change a program in $EDITOR, as a new version."""
    from store.files.formats import as_yaml, load_program

    repository = open_store()
    head = repository.get(name)
    with tempfile.NamedTemporaryFile(prefix="store-", suffix=".yaml", delete=False) as file:
        file.write(as_yaml(head.definition).encode())
    try:
        click.edit(filename=file.name)
        program = load_program(file.name)
        if program.name != name:
            raise ProgramError(Code.INVALID, "Another name makes another program.")
        version = repository.add(program, reason=reason, actor=actor, base=head.version)
    except (ProgramError, click.ClickException) as error:
        code = error.code if isinstance(error, ProgramError) else Code.INVALID
        kept = f"Your edit is kept in {file.name}; `store add` stores it once it is right."
        raise ProgramError(code, f"{error.message}\n{kept}") from None
    Path(file.name).unlink()
    announce(version, version != head, as_json)


def _advise(program: "Program", notes: tuple[str, ...]) -> None:
    import shlex

    from store.front.wording import findings
    from store.program import variable_for

    lines = list(notes)
    for name, param in program.params.items():
        if param.secret:
            lines.append(f"Set the secret {variable_for(name)} before a run.")
    if count := sum(each.kind == "unrepairable" for each in findings(program)):
        lines.append(
            f"No condition follows {count} of its steps, so they cannot be repaired. "
            f"Run `store suggest {shlex.quote(program.name)}`."
        )
    for line in lines:
        say(f"  {line}")
