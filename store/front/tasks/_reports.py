"""Reports of runs for CI: counts, JUnit XML and Markdown. Text from a site is always escaped."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from store.front.tasks._batch import NotRun
from store.front.tasks._run_result import RunResult
from store.front.wording import Stopped
from store.program import printable

FailOn = Literal["held", "repair"] | None


class Told(NamedTuple):
    """A result and its name in reports: the program's name, with the row's number in a batch."""

    name: str
    result: RunResult | NotRun
    stop: Stopped | None = None
    diffs: Sequence[str] = ()

    @property
    def mark(self) -> str:
        """Either "held", "repaired" or "". Passing with an earlier target is not a repair."""
        result = self.result
        if isinstance(result, NotRun) or result.task == "failed":
            return ""
        repaired = any(each.is_a_change for each in result.record.repairs)
        if result.archive == "held":
            return "held"
        return "repaired" if repaired else ""

    def fails(self, fail_on: FailOn) -> bool:
        return bool(fail_on and self.mark) and (fail_on == "repair" or self.mark == "held")


def counts(results: Iterable[Told]) -> str:
    found = Counter[str]()
    for each in results:
        result = each.result
        if isinstance(result, RunResult):
            found.update([result.task, each.mark])
        else:
            had_no_turn = result == NotRun.before_its_turn(result.program)
            found["not run" if had_no_turn else "failed"] += 1
    shown = ["passed", "failed", "held", "repaired", *(["not run"] if found["not run"] else [])]
    return ", ".join(f"{found[each]} {each}" for each in shown)


def as_junit(results: Sequence[Told], fail_on: FailOn = None) -> str:
    """A failed task is a failure. A run that could not start, or be stored, is an error."""
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="store", tests=str(len(results)))
    for told in results:
        case = ElementTree.SubElement(
            suite, "testcase", classname="store", name=printable(told.name)
        )
        if told.mark:
            marks = ElementTree.SubElement(case, "properties")
            ElementTree.SubElement(marks, "property", name=told.mark, value="true")
        for kind, code, lines in _problems(told, fail_on):
            problem = ElementTree.SubElement(
                case, kind, type=code, message=printable(" ".join(lines[:2]))
            )
            problem.text = printable("\n".join(lines))
        if isinstance(result := told.result, RunResult):
            record = result.record
            start, end = map(
                datetime.fromisoformat, (record.started, record.finished or record.started)
            )
            case.set("time", f"{(end - start).total_seconds():.3f}")
            lines = [
                f"run {record.run_id}: archive {result.archive}",
                *told.diffs,
            ]
            ElementTree.SubElement(case, "system-out").text = "\n".join(lines)
    for kind in ("failure", "error"):
        suite.set(f"{kind}s", str(len(suite.findall(f"testcase/{kind}"))))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _problems(told: Told, fail_on: FailOn) -> Iterator[tuple[str, str, list[str]]]:
    result = told.result
    if isinstance(result, NotRun):
        yield "error", result.error.code, [result.error.message]
        return
    if error := result.record.error:
        lines = told.stop.lines() if told.stop else []
        yield "failure", error.code, list(dict.fromkeys([*lines, error.message]))
    if told.fails(fail_on):
        yield "failure", told.mark, [f"The task passed, but the run was {told.mark}."]
    if error := result.archive_error:
        yield "error", error.code, [error.message]


def as_markdown(results: Sequence[Told]) -> str:
    parts = [f"## Browser programs: {counts(results)}"]
    for told in results:
        result, problems = told.result, list(_problems(told, None))
        if isinstance(result, NotRun):
            parts.append(f"### {_code(told.name)}: not run")
        elif problems or told.diffs:
            parts.append(f"### {_code(told.name)}: task {result.task}, archive {result.archive}")
        for _, code, (*lines, last) in problems:
            parts += map(_code, [*lines, f"{last} [{code}]"])
        if isinstance(result, RunResult) and result.stored:
            parts += [f"{_fence(text, 3)}diff\n{text}\n{_fence(text, 3)}" for text in told.diffs]
            if told.mark == "held":
                first = result.stored.held_id
                parts.append(f"Decide with `store approve {first}` or `store reject {first}`.")
    return "\n\n".join(parts) + "\n"


def _code(text: str) -> str:
    """Wrap the text in a code span, so that it cannot act as markup, a link or a mention."""
    text = printable(" ".join(text.split()))
    return f"{_fence(text, 1)} {text} {_fence(text, 1)}"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
