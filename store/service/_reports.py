"""The results of runs, for CI: JUnit XML and Markdown. A site's text stays text in both."""

import re
from collections.abc import Sequence
from datetime import datetime
from xml.etree import ElementTree

from store.program import printable
from store.repository import Repair
from store.rules import effect_in_words
from store.service._batch import NotRun
from store.service._running import RunResult

Results = Sequence[RunResult | NotRun]


def as_diff(repair: Repair) -> str:
    heading = f"step {repair.step_index + 1}: repair {repair.id} is {repair.status}"
    lines = [heading, f"- {repair.old_target}", f"+ {repair.new_target or '(gone)'}"]
    if effect := effect_in_words(repair):
        lines.append(f"It {effect}.")
    return "\n".join(printable(" ".join(line.split())) for line in lines)


def as_junit(results: Results) -> str:
    """A failed task is a failure. A run that could not start, or be stored, is an error."""
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="store", tests=str(len(results)))
    for each in results:
        name = printable(each.program)
        case = ElementTree.SubElement(suite, "testcase", classname="store", name=name)
        if isinstance(each, NotRun):
            problems = [("error", each.error)]
        else:
            record = each.record
            times = (record.started, record.finished or record.started)
            start, end = map(datetime.fromisoformat, times)
            case.set("time", f"{(end - start).total_seconds():.3f}")
            found = (("failure", record.error), ("error", each.archive_error))
            problems = [(kind, failure) for kind, failure in found if failure]
            lines = [f"run {record.run_id}: archive {each.archive}", *map(as_diff, each.repairs)]
            ElementTree.SubElement(case, "system-out").text = "\n".join(lines)
        for kind, failure in problems:
            message = printable(failure.message)
            problem = ElementTree.Element(kind, type=failure.code, message=message)
            problem.text = message
            case.insert(0, problem)
    for kind in ("failure", "error"):
        suite.set(f"{kind}s", str(len(suite.findall(f"testcase/{kind}"))))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def as_markdown(results: Results) -> str:
    ran = [each for each in results if isinstance(each, RunResult)]
    passed, repairs = sum(r.task == "passed" for r in ran), sum(len(r.repairs) for r in ran)
    counts = f"{passed} passed, {len(results) - passed} failed"
    parts = [f"## Browser programs: {counts}, {repairs} repair{'s' * (repairs != 1)}"]
    for each in results:
        if isinstance(each, NotRun):
            state, errors, diffs = "not run", [each.error], []
        else:
            state, diffs = f"task {each.task}, archive {each.archive}", list(each.repairs)
            errors = [error for error in (each.record.error, each.archive_error) if error]
        if errors or diffs:
            parts.append(f"### {_code(each.program)}: {state}")
            parts += [_code(f"{error.message} [{error.code}]") for error in errors]
            parts += [
                f"{_fence(text, 3)}diff\n{text}\n{_fence(text, 3)}" for text in map(as_diff, diffs)
            ]
        if held := [repair.id for repair in diffs if repair.status == "held"]:
            parts.append(f"Decide with `store approve {held[0]}` or `store reject {held[0]}`.")
    return "\n\n".join(parts) + "\n"


def _code(text: str) -> str:
    """In a code span, nothing is markup, a link or a mention."""
    text = printable(" ".join(text.split()))
    return f"{_fence(text, 1)} {text} {_fence(text, 1)}"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
