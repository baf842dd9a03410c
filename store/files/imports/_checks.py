"""A test's expects and waits, as conditions on the step before them."""

import re
from urllib.parse import urljoin

from store.files.imports._draft import Draft, Plain, Unsupported
from store.files.imports._endings import source_line
from store.files.imports._expects import conditions_for, of_the_page, shown, words_needed_by
from store.files.imports._locators import parts_for
from store.files.imports._trace import Call
from store.program import TextMatch

USUAL_TIMEOUT_MS = 30_000  # Playwright's own, for an action or a wait
_WAITED_FOR = re.compile(r'waiting for navigation to "(.*)" until')
_WAIT_FOR_URL = re.compile(r"""wait_?for_?url\w*\(\s*(?:(["'])([^"'\\]*)\1\s*[,)])?""", re.I)
_IN_A_GLOB = {"**": ".*", "*": "[^/]*", "{": "(?:", "}": ")"}


class Checks:
    def __init__(self, draft: Draft, base_url: str) -> None:
        self.has_left_out_an_expect = False
        self._draft = draft
        self._base_url = base_url
        self._waits: list[tuple[Plain, str]] = []  # conditions, with the words that each needs

    def conditions_of(self, call: Call) -> list[Plain]:
        """The call's conditions. If it has no equivalent, this adds a note and returns none."""
        try:
            return self._conditions_of(call)
        except Unsupported as cause:
            line = f" on line {call.place.line}" if call.place else ""
            self._draft.note(f"The check{line} is left out: {cause}.")
            self.has_left_out_an_expect |= call.method == "expect"
            return []

    def add(self, call: Call, conditions: list[Plain]) -> None:
        draft, is_a_wait = self._draft, call.method != "expect"
        self._drop_temporary_states(call)
        for condition in conditions:
            draft.expect(condition, call.params.get("timeout") or USUAL_TIMEOUT_MS * is_a_wait)
        if not is_a_wait and (words := words_needed_by(call)):
            self._waits.append((draft.steps[-1]["expect"][-1], words))

    def _conditions_of(self, call: Call) -> list[Plain]:
        params = call.params
        if call.method == "expect":
            return conditions_for(call, self._draft)
        if call.method == "waitForSelector":
            state = params.get("state", "visible")
            # Playwright also waits for "attached" by itself, to get hold of an element.
            parts = parts_for(call, params["selector"])
            return [] if state == "attached" else [shown(parts, state == "visible")]
        if re.search("request|response", params.get("event", "")):
            raise Unsupported("no condition waits for a request")
        return self._address_waited_for(call)

    def _address_waited_for(self, call: Call) -> list[Plain]:
        """The condition for `wait_for_url`. If it did not have to wait, only the source has it."""
        logged = next(filter(None, map(_WAITED_FOR.search, call.log)), None)
        line = source_line(*call.place[:2]) if call.place else ""
        written = _WAIT_FOR_URL.search(line)
        could_be_one = not line and re.search("load state|for_?url", call.title, re.I)
        if not (logged or written or could_be_one):
            return []

        glob = written[2] if written else None
        is_logged_as_text = logged and re.match(r"\*|https?://", logged[1])
        if not glob and logged and is_logged_as_text:
            glob = logged[1]
        if not glob:
            raise Unsupported("the trace does not say which address it waits for")
        glob = glob if glob.startswith("*") else urljoin(self._base_url, glob)
        if not re.search(r"[*{]", glob):
            return [of_the_page("url", TextMatch(glob, is_whole=True), True, self._draft)]
        pattern = TextMatch(f"^{self._as_a_pattern(glob)}$", flags="")
        return [of_the_page("url", pattern, True, self._draft)]

    def _as_a_pattern(self, glob: str) -> str:
        pieces = re.findall(r"\{\{site\}\}|\*\*|.", self._draft.with_the_site(glob))
        special = _IN_A_GLOB | {"{{site}}": "https?://[^/]+", ",": "|" if "}" in pieces else ","}
        return "".join(special.get(each) or re.escape(each) for each in pieces)

    def _drop_temporary_states(self, call: Call) -> None:
        """Drops conditions that held only briefly, such as "Saving" before "Saved".

        All the conditions of a step must hold at the same time.
        """
        steps = self._draft.steps
        conditions = steps[-1].get("expect", []) if steps else []
        self._waits = [wait for wait in self._waits if any(c is wait[0] for c in conditions)]
        if not self._waits or not call.snapshots:
            return
        latest = {each.url: each for each in call.snapshots}.values()
        page_text = " ".join(each.root().text() for each in latest).casefold()
        for condition, words in self._waits:
            if words not in page_text:
                conditions.remove(condition)
                self._draft.note(f"Step {len(steps)}: a wait for a temporary state is left out.")
