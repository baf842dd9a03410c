"""The command that repairs a Playwright suite in its own runner."""

import os
from typing import TYPE_CHECKING

import click

from store.front.cli import _options as options
from store.front.cli._options import open_store
from store.front.cli._output import say
from store.program import counted

if TYPE_CHECKING:
    from store.front.healing import Healed


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True)
@options.db
@click.option("--reason", default="", help="The reason to record in the history.")
@options.actor
@click.pass_context
def heal(ctx: click.Context, command: tuple[str, ...], reason: str, actor: str | None) -> None:
    """Run a Playwright suite, and repair the locators that have broken since it last passed.

    For example: `store heal -- npx playwright test`, or `store heal -- pytest e2e`. It exits with 0
    only if the suite is green in the end.

    Use it on test environments only. It runs tests again, and sees a wrong write only afterwards.
    """
    from store.front.healing import heal as run_and_repair

    def tell(words: str) -> None:
        say(f"\nstore heal: {words} A wrong write would reach the site.\n", bold=True)

    healed = run_and_repair(open_store(create=True), command, tell=tell, actor=actor, reason=reason)
    _tell_the_end(healed)
    ctx.exit(0 if healed.is_green else 1)


def _tell_the_end(healed: "Healed") -> None:
    say()
    for file, text in healed.written.items():
        for line, words in text.changes:
            say(f"Repaired {os.path.relpath(file)}:{line}: {words}", "committed")

    for run in healed.runs:
        record = run.record
        if run.archive == "held":
            say(f"Held {record.program}: {'; '.join(run.held_because)}.", "held")
            if record.review:
                say("  One of its new locators is in doubt, here or in another test.")
            for each in record.differences:
                say(f"  {'Not sent' if each.fate == 'missing' else 'Sent'}: {each}")
            say(f"  If it is right: `store approve {record.run_id}`, and then `store pull .`")
        elif failure := record.error or run.refusal:
            say(f"Not repaired: {record.program}. {failure.message}", "failed")
    for name, failure in healed.left.items():
        say(f"Left out: {name}. {failure.message}", "skipped")

    passed = counted(sum(each.record.task == "passed" for each in healed.runs), "passing test")
    state = "green" if healed.is_green else "not green with its files as they are now"
    say(f"store heal: the suite is {state}. The store has the runs of {passed}.", bold=True)
