"""Writing new targets back into the source of the Playwright tests that programs came from."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from store.files._merging import Merged, merge
from store.files._source_edits import (
    Edit,
    Keys,
    Rewritten,
    Spot,
    Suite,
    chain_for,
    chains_for,
    edits_for,
    is_same_locator,
    keys_for,
    with_edits,
)
from store.files.formats import Link, Source, as_statement
from store.program import (
    Fingerprint,
    Program,
    SourceLine,
    Step,
    Target,
    changed_conditions,
    target_of,
)
from store.repository import ProgramSource, Repository, all_sources, start_of


class WriteBack(NamedTuple):
    """`left` has advice on the changes that the user must make by hand.

    `elsewhere` is an imported test's file that lies outside the given paths, if there is one.
    """

    has_sources: bool
    elsewhere: str
    texts: dict[Path, Rewritten]
    left: list[str]


class _LocatorUpdate(NamedTuple):
    """The locator that one step needs in the source.

    `forms` are the locators that the source may have now. `settled` are those that already find the
    step's target, and so need no edit.
    """

    program: str
    place: SourceLine
    step: Step
    links: list[Link] | None
    forms: list[Keys]
    has_changed: bool
    settled: list[Keys]


def write_back(repository: Repository, paths: Sequence[Path]) -> WriteBack:
    """Computes the new texts, and writes nothing. It never reads a file outside `paths`."""
    suite = Suite([each.resolve() for each in paths])
    updates: list[_LocatorUpdate] = []
    left: list[str] = []
    elsewhere = ""
    has_sources = False
    for sources in repository.read(all_sources):
        inside = [each for each in sources.lines if suite.has(each.file)]
        has_sources |= bool(inside)
        elsewhere = next((each.file for each in sources.lines if each not in inside), elsewhere)
        for each in _changes(repository, sources._replace(lines=inside)) if inside else ():
            left.append(each) if isinstance(each, str) else updates.append(each)

    texts = _rewritten(suite, updates, left)
    return WriteBack(has_sources, elsewhere, texts, list(dict.fromkeys(left)))


def _changes(repository: Repository, sources: ProgramSource) -> Iterator[_LocatorUpdate | str]:
    """Yields the locator that each step needs, and advice on changes that are not locators."""
    imported = repository.get(sources.program, sources.version)
    base = imported.definition
    later = [each.definition for each in repository.history(sources.program, after=imported.id)]
    between = [_by_place(merge(base, base, each)) for each in later]
    head = merge(base, base, later[-1] if later else base)
    now, seen = _by_place(head), repository.read(start_of, sources.program).fingerprints

    for place in sources.lines:
        old, new = base.steps[place.step_index], now.get(place.step_index)
        was, target = target_of(old), target_of(new) if new else None
        if not new or not was or not target:
            yield from [f"{_named(place)}: remove this step ({old})."] * bool(was and not new)
            continue
        if new.dialog != old.dialog:
            yield f"{_named(place)}: {_dialog_advice(new, place.language)}"
        if new.copy_with(target=was, expect=old.expect, dialog=old.dialog) != old:
            yield _advice(place, new, "Its action or its value has changed")
            continue

        remembered = seen.get(head.places.index(place.step_index))
        is_alone = bool(remembered and remembered.has_a_name_of_its_own)
        steps = (each[place.step_index] for each in between if place.step_index in each)
        earlier = {
            each for each in map(target_of, steps) if each and not is_same_locator(was, each)
        }
        spelt = (chain for each in earlier for chain in chains_for(place, each))
        forms = [place.locator, *filter(None, map(keys_for, spelt))]
        has_changed = not is_same_locator(was, target)
        was_exact = any(re.fullmatch(r'name=".*"', each) for each in place.locator)
        exact = not is_alone if has_changed else was_exact
        links = chain_for(place, target, exact=exact)
        settled = [keys_for(each) for each in chains_for(place, target) if has_changed]
        has_a_glyph = remembered and remembered.has_a_glyph
        if has_changed and has_a_glyph and target.name and (exact or was_exact):
            yield _glyph_advice(place, target.name)
            continue
        if not has_changed and remembered and _has_become_ambiguous(place, remembered):
            yield _advice(place, new, "Its name may now be a part of another control's name too")
        yield _LocatorUpdate(sources.program, place, new, links, forms, has_changed, settled)

    if changed_conditions(base, head.program):
        yield f"{sources.program} has other conditions than its test. `store diff` shows them."
    yield from _new_steps(base, head, sources)


def _has_become_ambiguous(place: SourceLine, remembered: Fingerprint) -> bool:
    """Whether the locator is only a role and a partial name that now fits two controls."""
    is_by_a_part = len(place.locator) == 2 and re.fullmatch(r'name=".*"i', place.locator[1])
    return bool(is_by_a_part) and not (remembered.has_a_name_of_its_own or remembered.more_peers)


def _by_place(merged: Merged) -> dict[int, Step]:
    pairs = zip(merged.places, merged.program.steps, strict=True)
    return {place: step for place, step in pairs if place is not None}


def _rewritten(
    suite: Suite, updates: list[_LocatorUpdate], left: list[str]
) -> dict[Path, Rewritten]:
    """The new text of each file. A shared locator changes only if all its programs agree."""
    forms = defaultdict[Keys, list[Keys]](list)
    for update in updates:
        forms[update.place.locator] += update.forms
    sharing = defaultdict[tuple[Path, int], list[tuple[Spot, _LocatorUpdate]]](list)
    for update in (
        each for each in updates if each.has_changed or len(set(forms[each.place.locator])) > 1
    ):
        known = list(filter(None, dict.fromkeys(forms[update.place.locator])))
        if update.place.locator and (spot := suite.spot_of(update.place, known)):
            sharing[spot.file, spot.chain.links[0].span[0]].append((spot, update))
        elif update.has_changed:
            left.append(
                _advice(update.place, update.step, "Its locator is not written out just once")
            )

    edits = defaultdict[Path, list[Edit]](list)
    for (file, _), users in sorted(sharing.items()):
        source = suite.source(file)
        wanted = [_edits(spot, update, source) if source else None for spot, update in users]
        update = next((each for _, each in users if each.has_changed), users[0][1])
        if None in wanted:
            left.append(
                _advice(update.place, update.step, "Its locator cannot be rewritten in place")
            )
        elif len({_finds(each) for _, each in users}) > 1:
            names = " and ".join(list(dict.fromkeys(each.program for _, each in users))[:3])
            left.append(_advice(update.place, update.step, f"{names} disagree about it"))
        else:  # the longest is the one that asks for an exact name
            own = [edit for each in wanted for edit in each or ()]
            edits[file] += sorted(own, key=lambda each: len(each.text))[-1:]

    texts = {}
    for file, of_the_file in edits.items():
        if of_the_file and (source := suite.source(file)):
            text = with_edits(source.content, of_the_file)
            if Source(text.new, file.suffix).is_sound >= source.is_sound:
                texts[file] = text
            else:
                left.append(f"{file} was not changed, since it would no longer parse.")
    return texts


def _finds(update: _LocatorUpdate) -> Target | None:
    target = target_of(update.step) if update.has_changed else None
    return target and target.copy_with(lookup_wait_ms=None, or_selector=None)


def _edits(spot: Spot, update: _LocatorUpdate, source: Source) -> list[Edit] | None:
    """The edits for one step: empty if the source is right already, None if they are impossible."""
    written = (*spot.before, *keys_for([each.link for each in spot.chain.links]))
    if written == update.place.locator and not update.has_changed:
        return []
    if written != update.place.locator and written in update.settled:
        return []
    return (
        edits_for(spot, update.links, source.content, update.place.language)
        if update.links
        else None
    )


def _new_steps(base: Program, head: Merged, sources: ProgramSource) -> Iterator[str]:
    """Yields advice on where to add each new step to the test.

    It goes where the step that it replaces was. If it took over the conditions of the step before
    it, it goes after that step.
    """
    dropped = [each for each in sources.lines if each.step_index not in head.places]
    by_step = {each.step_index: each for each in sources.lines}
    steps = head.program.steps
    for index in (n for n, place in enumerate(head.places) if place is None):
        earlier = [by_step[each] for each in head.places[:index] if each in by_step]
        following = [by_step[each] for each in head.places[index:] if each in by_step]
        end = next((n for n in range(index, len(steps)) if head.places[n] is not None), len(steps))
        replaced = [each for each in dropped if _lies_between(each, earlier, following)]
        following = replaced or following
        has_conditions = any(each.expect for each in steps[index:end])
        finishes = earlier and not replaced and (has_conditions or not following)
        if finishes or following:
            place = earlier[-1] if finishes else following[0]
            where = "after" if finishes else "before"
            need = ", for when it is shown" * steps[index].optional
            if finishes and base.steps[place.step_index].action == "download":
                need += ", before the test awaits its download"
            code = as_statement(steps[index], place.language)
            yield f"{_named(place)}: add {where} this line{need}: {code}"


def _lies_between(line: SourceLine, earlier: list[SourceLine], later: list[SourceLine]) -> bool:
    is_after = not earlier or earlier[-1].step_index < line.step_index
    return is_after and (not later or line.step_index < later[0].step_index)


def _dialog_advice(step: Step, language: str) -> str:
    if not step.dialog:
        return "this step no longer opens a dialog."
    handler = "lambda dialog: dialog" if language == "python" else "(dialog) => dialog"
    return f'add before this line: page.once("dialog", {handler}.{step.dialog.answer}())'


def _glyph_advice(place: SourceLine, name: str) -> str:
    return (
        f'{_named(place)} was not changed. Its control is now called "{name}", and Playwright '
        "counts its icon as a part of that name. "
        rf"Match the name by the pattern ^\W*{re.escape(name)}\W*$"
    )


def _named(place: SourceLine) -> str:
    return f"{place.file}:{place.line}"


def _advice(place: SourceLine, step: Step, why: str) -> str:
    return f"{_named(place)} was not changed. {why}. Write: {as_statement(step, place.language)}"
