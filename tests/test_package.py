"""What users install and read."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import store
from store.front.cli._main import store as group
from store.program import PRODUCT_VERSION, Code
from tests.builders import program

ROOT = Path(__file__).parent.parent


def doc(name):
    return (ROOT / name).read_text(encoding="utf-8")


def test_the_demo_runs_from_a_built_wheel(tmp_path):
    for name in ("store", "migrations"):
        shutil.copytree(ROOT / name, tmp_path / "source" / name)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path / "source")
    pip = [sys.executable, "-m", "pip", "-q", "install", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", "installed", "./source"], check=True)
    assert not (tmp_path / "installed" / "migrations").exists()
    # Without `site`, the editable install of this checkout is out of reach.
    path = os.pathsep.join([str(tmp_path / "installed"), sysconfig.get_path("purelib")])
    line = [sys.executable, "-S", "-m", "store", "demo"]
    done = subprocess.run(
        line, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    for told in ("sent the same request as before", "save-a-note@2", "EFFECT_CHANGED", "Verified"):
        assert told in done.stdout


def test_the_manuals_first_example_commits_a_repair(local, capsys):
    local.add(program())
    exec(re.findall(r"```python\n(.*?)```", doc("docs/python.md"), re.DOTALL)[0], {})
    assert capsys.readouterr().out == "committed\n"


def test_the_manuals_report_commits_a_repair(local, command):
    local.add(program(expect=[{"title": "Notes"}]))
    [report] = re.findall(r"```json\n(.*?)```", doc("docs/executors.md"), re.DOTALL)
    assert command.json("submit", "-", input=report)["archive"] == "committed"


def test_the_changelog_begins_with_this_version():
    assert re.search(r"^## (.*)", doc("CHANGELOG.md"), re.MULTILINE)[1] == PRODUCT_VERSION


def test_every_command_and_option_has_help_and_is_in_the_manual():
    manual = doc("docs/commands.md")
    for name, command in group.commands.items():
        assert command.help
        assert f"`store {name}" in manual
        for option in (each for each in command.params if each.param_type_name == "option"):
            assert option.help
            assert any(flag in manual for flag in option.opts), (name, option.opts)


def test_every_public_name_loads_and_is_in_the_manual():
    for name in store.__all__:
        assert getattr(store, name)
        assert re.search(rf"`{name}\b", doc("docs/python.md")), name


def test_every_error_code_is_in_the_enum_and_in_the_manual():
    in_the_manual = set(re.findall(r"`((?:PROGRAM|STORE)_[A-Z_]+)`", doc("docs/commands.md")))
    settings = {"STORE_DB", "STORE_ACTOR", "STORE_BROWSER", "STORE_JOURNAL", "STORE_WEB_TOKEN"}
    assert in_the_manual - settings == set(Code)
    for file in (ROOT / "store").glob("*/*.py"):
        assert not re.search(r'ProgramError\(\s*f?"', file.read_text(encoding="utf-8")), file


def test_only_one_table_compares_versions_of_the_rules():
    for file in (ROOT / "store").rglob("*.py"):
        assert not re.search(r"\brules [<>=!]+ \d", file.read_text(encoding="utf-8")), file


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")]:
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / link).exists(), (page.name, link)
