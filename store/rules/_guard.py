"""The rules for one repaired step. The engine calls this before it acts, the repository before it
stores, and `verify` years later. A refusal is stored for ever, so it quotes nothing from a page.
"""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

from store.program import (
    ANY_NUMBER,
    IDENTIFYING,
    REDACTED,
    Attempt,
    Code,
    Element,
    Enter,
    Program,
    ProgramError,
    Read,
    RunRecord,
    Step,
    Target,
    fill,
    in_scope,
    placeholders,
    same_apart_from_wait,
    strings,
    target_of,
    tidy,
    with_any_number,
)
from store.rules._blocking import target_key
from store.rules._case import BlockedChange
from store.rules._traits import Traits

# This searches the raw string, quoted text included. `parse_selector` would change old verdicts.
_BY_POSITION = re.compile(
    r":(nth|first|last|only)-|\bnth=|(^|>>\s*)(xpath=|\(*/).*(\[\s*\d+\s*\]|position\(|last\()"
)

_Breach = tuple[Code, str]


def patch_target(step: Step, target: Target) -> Step:
    """Return the step with this target, and nothing else changed."""
    if target_of(step) is None:
        raise _refusal(Code.NOT_TARGET_ONLY, f"A {step.action} step like this has no target.")
    return step.with_target(target)


def assert_target_repair(original_step: Step, candidate_step: Step) -> None:
    """Raise `ProgramError` unless the candidate differs in its target only, within rule 2."""
    old, new = target_of(original_step), target_of(candidate_step)
    # Rule 1. Whole steps are compared, so a field that is added later is protected too.
    if not old or not new or vars(patch_target(candidate_step, old)) != vars(original_step):
        raise _refusal(
            Code.NOT_TARGET_ONLY, "A repair may change a step's target and nothing else."
        )
    for code, message in _limits_stay(old, new):
        raise _refusal(code, message)


def assert_only_targets(base: Program, candidate: Program) -> None:
    """Rules 1 and 2, for two whole definitions."""
    alike = isinstance(candidate, Program) and len(candidate.steps) == len(base.steps)
    if not alike or vars(candidate) | {"steps": base.steps} != vars(base):
        raise _refusal(Code.NOT_TARGET_ONLY, "A repair may change steps' targets and nothing else.")
    for old, new in zip(base.steps, candidate.steps, strict=True):
        if vars(old) != vars(new):
            assert_target_repair(old, new)


def why_unrepairable(program: Program, index: int) -> _Breach | None:
    """Rule 9: return a code and a reason if the step may not be repaired or learn a wait."""
    step = program.steps[index]
    if step.pinned or step.optional:
        flag = "pinned" if step.pinned else "optional"
        return Code.PINNED, f"The step is {flag}, so it is never repaired."
    is_checked = program.expect or any(later.expect for later in program.steps[index:])
    if not is_checked and not program.runner:  # a suite's test is judged by its own assertions
        return Code.UNVERIFIABLE, (
            "No condition at or after this step could show that a repair was wrong. "
            "Add an expect; `store suggest` offers some."
        )
    return None


def assert_repairable(program: Program, index: int) -> None:
    if breach := why_unrepairable(program, index):
        raise ProgramError(*breach, index)


def assert_attempt(
    base: Program, attempt: Attempt, run: RunRecord, blocked: Sequence[BlockedChange]
) -> None:
    """Raise the first rule that the attempt breaks, in the order of the manual's error table."""
    assert_repairable(base, attempt.step_index)
    for code, message in _breaches(base, attempt, run, blocked):
        raise _refusal(code, message, attempt.step_index)


def by_position(selector: str) -> bool:
    return _BY_POSITION.search(selector) is not None


def values_at(base: Program, run: RunRecord, index: int) -> dict[str, str]:
    """The parameters and outputs as they stood before a step. A later `read` may reuse a name."""
    values = run.params | {k: v for k, v in run.outputs.items() if isinstance(v, str)}
    for result in run.steps[:index]:
        step = base.steps[result.step_index]
        if isinstance(step, Read) and result.output is not None:
            values[step.into] = result.output
    return values


def _breaches(
    base: Program, attempt: Attempt, run: RunRecord, blocked: Sequence[BlockedChange]
) -> Iterator[_Breach]:
    step, proposal, element = base.steps[attempt.step_index], attempt.proposal, attempt.element
    old, new = attempt.old_target, attempt.new_target
    # Rule 6
    if attempt.already_dispatched:
        yield Code.ALREADY_DISPATCHED, "The step's action may have reached the page already."
    # Rule 1
    if old != target_of(step):
        yield Code.NOT_TARGET_ONLY, "The repair starts from a target that the step does not have."
    # Rule 4
    failed = (attempt.step_index, attempt.tab_id)
    if proposal and (proposal.step_index, proposal.tab_id) != failed:
        yield (
            Code.STEP_MISMATCH,
            "The proposal is for another step or tab than the one that failed.",
        )
    # Rule 3
    if element is None or new is None or (proposal and proposal.ref != element.ref):
        yield Code.STALE_REF, "The proposed element is unknown, or gone, replaced or renamed since."
        return
    changed = not same_apart_from_wait(old, new)
    guessed = changed or proposal is not None  # otherwise the step's own target was only late
    # Rule 2. It does not apply to a target from an earlier version: using one makes no new version,
    # and an edit may have changed the limits since.
    is_trusted = attempt.known and Traits.TRUSTS_EARLIER_TARGETS.under(run.rules)
    if not is_trusted:
        if {old.role, new.role} - {None, element.role}:
            yield (
                Code.ROLE_CHANGED,
                f"The element is a {element.role}, not a {old.role or new.role}.",
            )
        yield from _limits_stay(old, new)
        if guessed:
            yield from _element_keeps_limits(old, new, element)
    # Rule 3
    if not in_scope(element.url, run.scope):
        yield Code.OUT_OF_SCOPE, "The element lies outside the program's scope."
    if guessed and element.href and not in_scope(element.href, run.scope):
        yield Code.OUT_OF_SCOPE, "The element leads outside the program's scope."
    if guessed and not _as_sensitive(base, step, attempt.old_element, element):
        kind = element.sensitive or "plain"
        yield Code.SENSITIVE, f"The element is a {kind} field, and the old one was not."
    # Rule 12
    if any(REDACTED in text for _, text in strings(new)):
        yield Code.SENSITIVE, "The new target would contain a secret."
    # Rule 5
    learned = new.lookup_wait_ms if new.lookup_wait_ms != old.lookup_wait_ms else None
    wait = max(learned or 0, (proposal and proposal.lookup_wait_ms) or 0)
    if wait > run.max_lookup_wait_ms:
        yield Code.WAIT_TOO_LONG, f"{wait} ms is above the ceiling of {run.max_lookup_wait_ms} ms."
    if new == old or (attempt.ambiguous and not changed):
        yield Code.TARGET_UNCHANGED, "The target is the same as before, and waiting cannot help it."
    # Rule 3
    values = values_at(base, run, attempt.step_index)
    limits = new if is_trusted else old
    if guessed and not _describes(fill(limits, values), fill(new, values), element):
        yield Code.STALE_REF, "The new target does not describe the element that was seen."
    if attempt.matches != 1 or (guessed and by_position(new.selector or "")):
        yield Code.NOT_UNIQUE, "No target matches that element alone, other than by its position."
    # Rule 11
    blocks = [each for each in blocked if each.step_index == attempt.step_index]
    block = next((each for each in blocks if each.covers(target_key(new))), None)
    if block or attempt.was_rejected:
        why = next((each.why for each in [block, *blocks] if each and each.why), "")
        yield (
            Code.REJECTED,
            f"This target is blocked on this step: {why or 'a person ruled it out'}.",
        )
    yield from _verdict_allows(attempt)


def _verdict_allows(attempt: Attempt) -> Iterator[_Breach]:
    """Rule 13: yield a breach if the gate's recorded verdict does not allow the repair."""
    was_gated = attempt.gate is not None or attempt.trial is not None
    is_unsure = bool(attempt.proposal and attempt.proposal.unsure)
    if is_unsure and not was_gated:
        yield Code.UNVERIFIABLE, "An unsure guess needs a gate, and the requests of a passing run."
    if attempt.effect != "unseen" and not was_gated:
        yield Code.UNVERIFIABLE, f"The record calls its requests {attempt.effect}, with no gate."
    if attempt.effect == "blocked":
        yield (
            Code.EFFECT_CHANGED,
            "The guess tried to send something else than the old control did.",
        )
    if attempt.effect == "opaque" and is_unsure:
        yield (
            Code.UNVERIFIABLE,
            "No request can prove an unsure guess here: none says what it calls.",
        )


def _limits_stay(old: Target, new: Target) -> Iterator[_Breach]:
    if old.role and new.role != old.role:
        yield Code.ROLE_CHANGED, f"The role was {old.role}, and may not change."
    if old.within and new.within != old.within:
        yield Code.CONSTRAINT_LOOSENED, f"The target must stay in {old.within}."
    if new.in_viewport != old.in_viewport:
        yield Code.CONSTRAINT_LOOSENED, "in_viewport may not change."
    if new.or_selector not in (None, old.or_selector):
        yield Code.CONSTRAINT_LOOSENED, "A repair may drop or_selector, and never add one."
    if _placeholders(old) != _placeholders(new):
        yield (
            Code.CONSTRAINT_LOOSENED,
            "A repair may not add, remove or move a {{placeholder}}.",
        )


def _placeholders(target: Target) -> set[object]:
    texts = list(strings(target.copy_with(or_selector=None)))
    counts = {(path, text.count(ANY_NUMBER)) for path, text in texts if ANY_NUMBER in text}
    return counts | {(path, name) for path, text in texts for name in placeholders(text)}


def _element_keeps_limits(old: Target, new: Target, element: Element) -> Iterator[_Breach]:
    if not element.in_container:
        yield Code.CONSTRAINT_LOOSENED, f"The element is not in {old.within}."
    if old.in_viewport and not element.in_viewport:
        yield Code.CONSTRAINT_LOOSENED, "The target must be on screen, and the element is not."
    for field in IDENTIFYING:
        if getattr(old, field) and getattr(element, field) and not getattr(new, field):
            yield (
                Code.CONSTRAINT_LOOSENED,
                f"The element has a {field}, so the target must keep one.",
            )
    if old.text and element.name and not new.text:
        yield Code.CONSTRAINT_LOOSENED, "The element has a text, so the target must keep one."
    if not new.role:
        yield Code.CONSTRAINT_LOOSENED, "The role must be learned from the element."


def _as_sensitive(base: Program, step: Step, old: Element | None, element: Element) -> bool:
    if old:
        return old.sensitive == element.sensitive
    used = placeholders(step.value) if isinstance(step, Enter) else set()
    secret = any(param.secret and name in used for name, param in base.params.items())
    return secret == bool(element.sensitive)


def _describes(old: Target, new: Target, element: Element) -> bool:
    """Whether the element has everything that the new target asks for."""
    return (
        all(
            with_any_number(tidy(each)).fullmatch(tidy(element.name))
            for each in (new.name, new.text)
            if each
        )
        and (new.test_id or "") in ("", element.test_id)
        and (not new.href or _same_path(new.href, element.href))
        and new.within in (old.within, *element.containers)
        and _may_select(new.selector, old.selector, element)
    )


def _may_select(selector: str | None, old: str | None, element: Element) -> bool:
    """A new selector is the element's own. A kept one can be judged only if it is a plain id."""
    own = {element.selector, f"#{element.id}"}
    if not selector or selector in own or by_position(selector):  # NOT_UNIQUE refuses that
        return True
    has_an_id = element.id or element.selector.startswith("#")
    return selector == old and not (has_an_id and re.fullmatch(r"#[\w-]+", selector))


def _same_path(written: str, absolute: str) -> bool:
    """Only a rooted path can be compared: a relative one depends on the page's base URL."""
    if not re.fullmatch(r"(/|https?://)[\w/.:?=&#-]*", written, re.ASCII) or "/." in written:
        return True
    return urlsplit(written).path.rstrip("/") == urlsplit(absolute).path.rstrip("/")


def _refusal(code: Code, message: str, index: int | None = None) -> ProgramError:
    advice = "If the task itself has changed, edit the program."
    return ProgramError(code, f"{message} {advice}", index)
