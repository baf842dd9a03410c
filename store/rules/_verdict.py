"""Rules 8 and 9: whether a whole run earns a new version, and whether a person must look first."""

from collections.abc import Iterator, Sequence

from store.program import (
    REDACTED,
    Code,
    Condition,
    Goto,
    Program,
    ProgramError,
    Read,
    RunRecord,
    changes_a_condition,
    conditions_of,
    fill_text,
    fills_in_empty,
    known_origin,
    parameters_in,
    placeholders,
    scope_templates,
)
from store.rules._blocking import move_key
from store.rules._case import BlockedChange
from store.rules._coherence import assert_coherent
from store.rules._edits import assert_proposable
from store.rules._guard import (
    assert_attempt,
    assert_only_targets,
    assert_repairable,
    patch_target,
    values_at,
)
from store.rules._traits import Traits

_ANOTHER_SITE = "its parameters led to another site than the program's defaults do"
_ASKED = "the run asked for review"
_UNPROVED = {
    "disposable": "step {} sent another request than before, to a disposable site",
    "decided": "step {} sent another request than before, as decided for another program",
    "dropped": "step {} tried to send something that nothing remembers, which was dropped",
    "stopped": "step {} tried to send something that nothing remembers, which was stopped",
    "missing": "step {} did not send a write that the last passing run did",
}


def judge(base: Program, run: RunRecord, blocked: Sequence[BlockedChange] = ()) -> tuple[str, ...]:
    """Return the reasons, if any, to hold a passed run for review.

    Raise if the run does not prove its repairs.
    """
    assert_coherent(base, run)
    _assert_bound(base, run)
    if not run.kept_repairs:
        raise unverifiable("it has none")
    _assert_passed(base, run, blocked)
    reasons = list(_doubts(base, run))
    reasons += [
        f"the guess for step {each.step_index + 1} was unsure, and no request proved it"
        for each in run.kept_repairs
        if each.proposal and each.proposal.unsure and each.effect != "same" and not each.known
    ]
    reasons += [
        f"the request of step {each.step_index + 1} does not say what it calls"
        for each in run.kept_repairs
        if each.effect == "opaque" and not each.known
    ]
    if _moves_scope(base, run):
        reasons.append(_ANOTHER_SITE)
    return tuple(reasons)


def judge_edit(
    base: Program, run: RunRecord, blocked: Sequence[BlockedChange] = ()
) -> tuple[str, ...]:
    """As `judge`, for a run that edited the program. Its repairs must keep the rules too."""
    _assert_bound(base, run)
    if not run.edited or run.edited.name != base.name or run.candidate_digest == base.digest:
        raise unverifiable("it is no edit of this program")
    _assert_passed(run.edited, run, ())
    if not Traits.HOLDS_EDITS.under(run.rules):
        return ()
    reasons = []
    if _is_a_proposal(run):
        assert_proposable(base, run.edited, run.moves, run.rules)
    if run.mend:
        _assert_moves_allowed(run, blocked)
        reasons.append("the run proposed an edit, which only a person commits")
    if run.agent:
        _assert_made_by_an_agent(base, run.edited, run, blocked)
        reasons.append("an agent made the edit, which only a person commits")
    reasons += _unproved(run)
    if run.review:
        reasons.append(_ASKED)
    if _moves_scope(run.edited, run):
        reasons.append(_ANOTHER_SITE)
    return tuple(reasons)


def judge_edit_outline(base: Program, run: RunRecord, version: Program) -> None:
    assert_coherent(version, run, stored=base)
    _assert_whole_task(version, run)
    if _is_a_proposal(run):
        assert_proposable(base, version, run.moves, run.rules)


def _is_a_proposal(run: RunRecord) -> bool:
    """Whether the edit was made without a person, and so may change only what a proposal may."""
    return run.mend or (bool(run.agent) and Traits.LIMITS_AGENTS_EDITS.under(run.rules))


def _assert_made_by_an_agent(
    base: Program, edited: Program, run: RunRecord, blocked: Sequence[BlockedChange]
) -> None:
    if changes_a_condition(base, edited) or any(e.fate == "allowed" for e in run.differences):
        message = "Only a person may change a condition, or allow another request."
        raise ProgramError(Code.STORE_NOT_ALLOWED, message)
    _assert_moves_allowed(run, blocked)


def _unproved(run: RunRecord) -> list[str]:
    """Return a reason for review for each changed request that no person has allowed."""
    allowed = {each.step_index for each in run.differences if each.fate == "allowed"}
    undecided = (
        each
        for each in run.differences
        if each.fate != "allowed" and not (each.fate == "missing" and each.step_index in allowed)
    )
    return list(dict.fromkeys(_UNPROVED[e.fate].format(e.step_index + 1) for e in undecided))


def _assert_moves_allowed(run: RunRecord, blocked: Sequence[BlockedChange]) -> None:
    for move in run.moves:
        if move.effect == "blocked":
            message = "The edit tried to send something else than the old steps did."
            raise ProgramError(Code.EFFECT_CHANGED, message)
        for block in blocked:
            if block.step_index == move.origin and block.covers(move_key(move)):
                message = f"This change is blocked on step {block.step_index + 1}: {block.why}."
                raise ProgramError(Code.REJECTED, message)


def judge_outline(base: Program, run: RunRecord, version: Program) -> tuple[str, ...]:
    """Check as much as `judge` can once the evidence is erased, from the version it made."""
    assert_coherent(base, run)
    assert_only_targets(base, version)
    changed = {i for i, step in enumerate(base.steps) if step != version.steps[i]}
    if not changed <= {attempt.step_index for attempt in run.kept_repairs}:
        raise unverifiable("a step changed that it did not repair")
    for index in changed:
        assert_repairable(base, index)
    _assert_bound(base, run)
    _assert_whole_task(base, run)
    return tuple(_doubts(base, run))


def candidate_of(base: Program, run: RunRecord) -> Program:
    """The base, or a person's edit of it, with each new target that the run acted on."""
    base = run.edited or base
    for attempt in run.kept_repairs:
        if attempt.new_target and not (attempt.refusal or attempt.known):
            step = patch_target(base.steps[attempt.step_index], attempt.new_target)
            base = base.with_step(attempt.step_index, step)
    return base


def postconditions_of(program: Program, index: int) -> list[tuple[int | None, Condition]]:
    """Return the first conditions at or after a step, or none if a goto comes before them."""
    for at, step in enumerate(program.steps[index:], index):
        if isinstance(step, Goto):
            return []
        if step.expect:
            return [(at, condition) for condition in step.expect]
    return [(None, condition) for condition in program.expect]


def _assert_bound(base: Program, run: RunRecord) -> None:
    if (run.program, run.base_digest) != (base.name, base.digest):
        raise unverifiable("it is bound to another definition")


def _assert_passed(base: Program, run: RunRecord, blocked: Sequence[BlockedChange]) -> None:
    for attempt in run.kept_repairs:
        assert_attempt(base, attempt, run, blocked)
    _assert_whole_task(base, run)
    if run.candidate_digest != candidate_of(base, run).digest:
        raise unverifiable("it is bound to another candidate than its repairs give")
    _assert_inputs(base, run)


def _assert_whole_task(base: Program, run: RunRecord) -> None:
    repaired = [attempt.step_index for attempt in run.kept_repairs]
    if len(set(repaired)) != len(repaired):
        raise unverifiable("it must hold one repair for each repaired step")
    if any(attempt.refusal for attempt in run.kept_repairs):
        raise unverifiable("one of its repairs was refused")
    if run.task != "passed":
        raise unverifiable("the task did not pass")
    if [result.step_index for result in run.steps] != list(range(len(base.steps))):
        raise unverifiable("it needs one result for every step, in order")
    for step, result in zip(base.steps, run.steps, strict=True):
        if result.status != "passed" and not step.optional:
            raise unverifiable(f"step {result.step_index + 1} ({step.action}) did not pass")
    if not all(run.steps[i].dispatched or isinstance(base.steps[i], Read) for i in repaired):
        raise unverifiable("a repaired action was never dispatched")
    if [(check.step_index, check.condition) for check in run.checks] != conditions_of(base):
        raise unverifiable("it needs a pass for every original condition, in order")


def _assert_inputs(base: Program, run: RunRecord) -> None:
    secrets = {name for name, param in base.params.items() if param.secret}
    if run.params.keys() != base.params.keys() - secrets:
        raise unverifiable("it must hold every parameter that is not a secret, and no other")
    for at, condition in conditions_of(base):
        steps_done = len(base.steps) if at is None else at + 1
        if parameters_in(condition) and fills_in_empty(condition, values_at(base, run, steps_done)):
            raise unverifiable("a condition fills in to empty text")
    # An origin with a secret in it cannot be recomputed, so one is trusted for each such template.
    origins = {template: known_origin(template, run.params) for template in scope_templates(base)}
    hidden = [
        template
        for template, origin in origins.items()
        if REDACTED in fill_text(template, run.params)
        or (not origin and placeholders(template) & secrets)
    ]
    unexplained = {each for each in run.scope if REDACTED not in each} - {*origins.values()}
    if len(unexplained) > len(hidden):
        raise unverifiable("its scope is wider than its parameters allow")


def _moves_scope(base: Program, run: RunRecord) -> bool:
    """Whether the run's parameters lead to other origins than the defaults do.

    That counts even if the program's `scope` lists both.
    """
    usual = run.params | {k: p.default for k, p in base.params.items() if p.default is not None}
    templates = (*base.scope, *(step.url for step in base.steps if isinstance(step, Goto)))
    stand_ins = {name: "secret" for name, param in base.params.items() if param.secret}
    return any(
        known_origin(each, stand_ins | run.params) != known_origin(each, stand_ins | usual)
        for each in templates
    )


def _doubts(base: Program, run: RunRecord) -> Iterator[str]:
    for attempt in (each for each in run.kept_repairs if not (each.known or base.runner)):
        step, next_conditions = attempt.step_index + 1, postconditions_of(base, attempt.step_index)
        false_before = [(c.step_index, c.condition) for c in attempt.before if not c.held]
        if not next_conditions:
            yield f"a goto comes between step {step} and the next condition"
        elif not any(each in false_before for each in next_conditions):
            yield f"the conditions after step {step} were already true before its repaired action"
    yield from _unproved(run)
    if run.agent:
        yield "an agent led the run"
    if run.review:
        yield _ASKED


def unverifiable(cause: str) -> ProgramError:
    return ProgramError(
        Code.UNVERIFIABLE,
        f"The run record proves no repair: {cause}. Run the whole task again.",
    )
