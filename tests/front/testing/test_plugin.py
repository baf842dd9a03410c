from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.browser.test_running import SAVE
from tests.builders import DONE, click
from tests.conftest import QUICK_FLAGS
from tests.front.cli.test_commands import on

RENAMED = SAVE.replace(">Save", ">Save changes")


@pytest.fixture
def run(pytester, local, site, command):
    local.add(on(site))
    site.show(SAVE)
    command("run", "note", "--db", local.location)
    site.show(RENAMED)
    return lambda *flags: pytester.runpytest_subprocess(f"--store-db={local.location}", *flags)


def test_a_repair_shows_in_the_summary_with_its_diff(run, local, site):
    local.add(on(site, click("Absent"), name="other"))
    result = run("--store-run", "*", "-k", "note", "-v", f"--store-param=site={site.url}")
    result.assert_outcomes(passed=1, deselected=1)
    lines = ["note, step 2: repair * is committed", '- button "Save"', '+ button "Save changes"']
    result.stdout.fnmatch_lines(["store::note*PASSED*", "*repairs of stored programs*", *lines])


def test_an_option_makes_a_repair_fail_the_build(run, pytester):
    pytester.makepyfile("def test_it(store_run): assert store_run('note').task == 'passed'")
    run("--store-fail-on-repair").assert_outcomes(failed=1)
    run("--store-fail-on-repair").assert_outcomes(passed=1)


def test_a_failed_task_and_an_unknown_program_fail_with_their_cause(run):
    result = run("--store-run", "note", "--store-no-repair")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["Stopped at step 2*", "Nothing matches*"])
    result = run("--store-run", "nite")
    assert result.ret != 0
    result.stdout.fnmatch_lines(["*Did you mean 'note'*"])


def test_an_unused_plugin_loads_nothing_else(pytester):
    pytester.makepyfile("""
        import sys
        def test_it():
            ours = {name for name in sys.modules if name.startswith("store")}
            plugin = {"store.front.testing", "store.front.testing._plugin"}
            assert ours == {"store", "store.front", *plugin}
    """)
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


def test_a_batch_isolates_its_programs_and_reports_for_ci(command, local, site):
    name = "a <b> `@ann` \uffff"
    local.add(on(site, name=name))
    local.add(on(site, click("Absent", expect=DONE), name="broken"))
    local.add(on(site, name="needs input", params={"who": {}}))
    local.add(on(site, click("Visit", expect=[{"text": "visit 1"}]), name="first"))
    local.add(on(site, click("Visit", expect=[{"text": "visit 1"}]), name="second"))
    visit = "did(0, 'visit ' + (localStorage.n = +(localStorage.n ?? 0) + 1))"
    site.show(SAVE)
    command("run", name)
    site.show(f'{RENAMED}<button onclick="{visit}">Visit</button>')
    flags = ["--junit", "out/junit.xml", "--summary", "summary.md", *QUICK_FLAGS]
    results = command.json("run", "--all", "--jobs", "2", *flags, status=1)
    assert [each["task"] for each in results] == ["passed", "failed", "passed", "failed", "passed"]
    suite = ElementTree.parse("out/junit.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["5", "1", "1"]
    assert '+ button "Save changes"' in suite.findtext("testcase/system-out")
    summary = Path("summary.md").read_text(encoding="utf-8")
    assert "3 passed, 2 failed, 0 held, 1 repaired\n\n### `` a <b> `@ann` \\uffff ``" in summary
    assert '- button "Save"\n+ button "Save changes"\nIt sent the same request' in summary
    assert [each["program"] for each in command.json("run", "f*", "sec?nd")] == ["first", "second"]
