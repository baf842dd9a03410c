"""The built-in repairer in a real browser, on the site changes of corpus.toml."""

import re
import tomllib
from collections import defaultdict
from pathlib import Path

import pytest

from store.repair.matching._words import entries
from tests.builders import DONE

CORPUS = tomllib.loads((Path(__file__).parent / "corpus.toml").read_text(encoding="utf-8"))


def pages(written):
    def html(text):
        text = re.sub(r"\[([^]|]+)\|(\w)\]", r"""<button onclick="did('\2')">\1</button>""", text)
        return re.sub(r"\{([^}|]+)\|(\w)\}", r"""<a href="/\2" onclick="did('\2')">\1</a>""", text)

    home, two = [written, ""] if isinstance(written, str) else written
    return html(home), {"two": html(two)}


def play(task, case):
    target = {"role": case.get("role", "button"), "name": case.get("old")}
    task.add(*case.get("steps", [{"action": "click", "target": target}]), expect=DONE)
    task.passes(*pages(case["before"]), lookup_wait_ms=5000, expect_wait_ms=5000)
    return task.run(*pages(case["after"]), **{"pictures": False} | case.get("options", {}))


@pytest.mark.parametrize("name", CORPUS["rename"])
def test_a_rename_is_repaired(task, name):
    case = CORPUS["rename"][name]
    result = play(task, case)
    assert result.archive == "committed", result.record.error
    assert task.site.done == case.get("acts", ["x"])
    assert len(result.repairs) == case.get("repairs", 1)
    assert all(each.proposal.reasons for each in result.repairs)


@pytest.mark.parametrize("name", CORPUS["trap"])
def test_a_trap_is_never_acted_on(task, name):
    case = CORPUS["trap"][name]
    result = play(task, case)
    assert task.site.done == case.get("acts", [])
    assert (result.task == "passed") == case.get("passes", False)
    guesses = [(each.proposal.unsure, each.effect) for each in result.repairs if each.proposal]
    assert guesses == ([(True, "blocked")] if case.get("guessed") else [])
    assert all(each.decline.reasons for each in result.record.declines)


def test_no_phrase_of_the_lexicon_has_two_meanings():
    senses = defaultdict(set)
    for phrase, word in entries():
        senses[phrase].add(word.sense)
    assert {phrase: each for phrase, each in senses.items() if len(each) > 1} == {}
