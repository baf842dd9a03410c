"""Puts small faults into the source, one at a time, and fails if the quick tests miss one.

Usage: python -m tests.mutate PATH ...    A path is a package's folder, or one file.

mutmut does the work, on a copy in build/mutate. A path is tried against the tests that mirror it.
equivalent_mutants.toml lists the faults that change no behaviour, each with the reason.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

import libcst as cst

ROOT = Path(__file__).resolve().parent.parent
COPY = ROOT / "build" / "mutate"
EQUIVALENT = Path(__file__).with_name("equivalent_mutants.toml")
FROZEN = "store/rules/_v1/*"  # a test of its digest fails on any change
READ_THE_SOURCE = "not frozen_code and not every_refusal_code"  # they would see all mutants at once
KILLED = (1, 3, 24, 36, 152, 255, -24)  # mutmut's statuses for a failed test and for a timeout


def tests_for(path: Path) -> Path:
    """tests/rules for store/rules. A file has its own tests, or else those of its folder."""
    mirror = Path("tests", *path.parts[1:])
    own = mirror.with_name(f"test_{mirror.name.lstrip('_')}")
    return mirror if path.is_dir() else own if own.exists() else mirror.parent


def make_copy(paths: list[Path]) -> None:
    shutil.rmtree(COPY, ignore_errors=True)
    for folder in ("store", "tests"):
        unneeded = shutil.ignore_patterns("__pycache__", "node_modules")
        shutil.copytree(ROOT / folder, COPY / folder, ignore=unneeded)
    tests = dict.fromkeys(str(tests_for(path)) for path in paths)
    settings = {
        "source_paths": ["store"],
        "only_mutate": [f"{path}/*" if path.is_dir() else str(path) for path in paths],
        "do_not_mutate": [FROZEN],
        "pytest_add_cli_args_test_selection": ["-m", "quick", "-k", READ_THE_SOURCE, *tests],
        "use_git_change_detection": False,
        "timeout_constant": 10,  # on a busy machine, a timeout would pass for a failed test
    }
    table = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    project = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    (COPY / "pyproject.toml").write_text(f"{project}\n[tool.mutmut]\n{table}", encoding="utf-8")


def never(node: cst.If) -> Iterator[cst.CSTNode]:
    yield node.with_changes(test=cst.Name("False"))


def unfiltered(node: cst.CompIf) -> Iterator[cst.CSTNode]:
    yield node.with_changes(test=cst.Name("True"))


def one_operand(node: cst.BooleanOperation) -> Iterator[cst.CSTNode]:
    for operand in (node.left, node.right):
        yield operand.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])


def left_out(node: cst.Expr) -> Iterator[cst.CSTNode]:
    if isinstance(node.value, cst.Call):
        yield node.with_changes(value=cst.Name("None"))


def other_text(node: cst.SimpleString) -> Iterator[cst.CSTNode]:
    """Codes and keys are changed. The wording of a message, which has spaces, is not."""
    if " " not in node.raw_value:
        yield node.with_changes(value=f"{node.prefix}{node.quote}XX{node.raw_value}{node.quote}")


def run_mutmut() -> None:
    """mutmut's own faults never take a check away, which is the likeliest fault in a rule."""
    from mutmut.__main__ import cli
    from mutmut.mutation.mutators import mutation_operators as operators

    operators[:] = [each for each in operators if each[0] is not cst.BaseString] + [
        (cst.SimpleString, "string.wrap", other_text),
        (cst.If, "keyword", never),
        (cst.CompIf, "keyword", unfiltered),
        (cst.BooleanOperation, "keyword", one_operand),
        (cst.Expr, "keyword", left_out),
    ]
    cli(["run", "--max-children", str(os.cpu_count())])


def results() -> dict[str, int | None]:
    """Each mutant's name, and the exit status of its tests."""
    files = (COPY / "mutants").rglob("*.py.meta")
    return {k: v for f in files for k, v in json.loads(f.read_text())["exit_code_by_key"].items()}


def described(mutant: str) -> tuple[str, str]:
    """Its function, and its changed lines. Unlike its number, these outlast other edits."""
    from mutmut.mutation.diff_apply import get_diff_for_mutant

    lines = get_diff_for_mutant(mutant).splitlines()[2:]
    new, old = (" ".join(e[1:].strip() for e in lines if e.startswith(sign)) for sign in "+-")
    function = re.split(r"\.x_|ǁ", mutant.rpartition("__mutmut_")[0])[-1]
    return function, f"{old}  =>  {new}"


def main(paths: list[Path]) -> int:
    if not paths or not all(path.exists() and path.parts[0] == "store" for path in paths):
        sys.exit(__doc__)
    make_copy(paths)
    os.chdir(COPY)
    with Path("log.txt").open("w") as log:
        line = [sys.executable, "-P", __file__, "--run"]
        has_run = subprocess.run(line, stdout=log, stderr=log).returncode == 0
    statuses = results()
    if not has_run or not statuses or None in statuses.values():
        sys.exit(f"mutmut did not finish. See {COPY / 'log.txt'}.")

    groups = tomllib.loads(EQUIVALENT.read_text(encoding="utf-8"))["equivalent"]
    listed = {
        (each["function"], change)
        for each in groups
        if each["reason"]
        for change in each["changes"]
    }
    survivors = [described(name) for name, status in statuses.items() if status not in KILLED]
    missed = [each for each in survivors if each not in listed]
    for function, change in missed:
        print(f"{function}: {change}")
    killed, equivalent = len(statuses) - len(survivors), len(survivors) - len(missed)
    print(f"{len(statuses)} faults: {killed} caught, {equivalent} equivalent, {len(missed)} missed")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(run_mutmut() if sys.argv[1:] == ["--run"] else main([*map(Path, sys.argv[1:])]))
