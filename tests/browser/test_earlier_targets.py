"""A step tries the targets that it had before, and passing so makes no version."""

from tests.builders import DONE, click


def page(name, sends="x", more=""):
    return f"""<h1>Portal</h1><button onclick="did('{sends}')">{name}</button>{more}"""


def renamed(task, *more_steps, more=""):
    task.add(click("Log in", expect=DONE), *more_steps)
    task.passes(page("Log in", more=more))
    assert task.passes(page("Sign in", more=more)).archive == "committed"


def outcome(result):
    return result.archive, [each.status for each in result.repairs]


def test_a_name_that_flips_makes_one_version(task):
    renamed(task)
    for _ in range(2):
        assert outcome(task.passes(page("Log in"), review=True)) == ("unchanged", ["known"])
        assert outcome(task.passes(page("Sign in"))) == ("unchanged", [])
    [step] = task.repository.unstable()
    assert (step.step_index, step.repairs, step.known) == (1, 1, 2)
    task.repository.verify()


def test_the_gate_judges_an_earlier_target(task):
    renamed(task)
    result = task.run(page("Log in", "y"))
    assert (result.record.error.code, task.site.done) == ("PROGRAM_REPAIR_EFFECT_CHANGED", [])


def test_one_that_has_since_stood_beside_the_target_is_another_control(task):
    renamed(task)
    beside = """<button onclick="did('x')">Log in</button>"""
    task.passes(page("Sign in", more=beside))
    assert (task.run("<h1>Portal</h1>" + beside).task, task.site.done) == ("failed", [])


def test_a_rollback_leaves_no_earlier_target_and_an_edit_by_hand_starts_anew(task):
    renamed(task)
    task.repository.rollback("task")
    assert task.run(page("Sign in")).task == "failed"
    task.add(click("Sign on", expect=DONE))
    task.passes(page("Sign on"))
    assert outcome(task.passes(page("Log in"))) == ("committed", ["committed"])


def test_beside_a_new_repair_only_that_is_decided(task):
    saves = """<p><button onclick="did('s', 'Kept')">%s</button>"""
    renamed(task, click("Save", expect=[{"text": "Kept"}]), more=saves % "Save")
    result = task.passes(page("Log in", more=saves % "Save changes"), review=True)
    assert outcome(result) == ("held", ["known", "held"])
    task.repository.approve(result.repairs[1].id)
    assert [task.target(n)["name"] for n in (1, 2)] == ["Sign in", "Save changes"]
    assert task.repository.get_repair(result.repairs[0].id).status == "known"
    task.repository.verify()
