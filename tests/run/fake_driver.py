"""A page as a list of elements, which makes the engine's rules quick to test."""

from store import Element, Fingerprint, Lookup, Observation, RepairProposal
from tests.builders import SITE


def control(name, role="button", ref=None, **fields):
    return Element(**{"ref": ref or name, "role": role, "name": name, "url": SITE + "/"} | fields)


class FakeDriver:
    """An action on an element shows `shows`. `on_settle` and `on_act` can change the page."""

    def __init__(self, *elements, text="", shows="Done"):
        self.elements, self.text, self.shows = list(elements), text, shows
        self.acted, self.cut_short = [], False
        self.on_settle = self.on_act = lambda: None

    def start(self, scope, viewport):
        pass

    def tab(self):
        return "tab-1", SITE + "/?session=tulip"

    def find(self, target, action):
        found = [
            each
            for each in self.elements
            if target.role in (None, each.role)
            and target.name in (None, each.name)
            and target.test_id in (None, each.test_id)
            and (not target.within or target.within in each.containers)
        ]
        known = Fingerprint(element=found[0]) if len(found) == 1 else None
        return Lookup(refs=[each.ref for each in found], fingerprint=known)

    def settled(self):
        self.on_settle()
        return True

    def observe(self, target):
        return Observation(elements=self.elements, cut_short=self.cut_short)

    def inspect(self, ref, target):
        return next((each for each in self.elements if each.ref == ref), None)

    def act(self, step, ref, *, same_node, wait_ms):
        if ref:
            self.acted.append(ref)
            self.text += self.shows
            self.on_act()
        return self.shows

    def holds(self, condition, *, any_tab=False):
        return condition.text in self.text

    def picture(self, ref, is_secret):
        return f"picture of {self.text}".encode()

    def highlight(self, refs):
        pass

    def remarks(self):
        return ""


class GatedDriver(FakeDriver):
    """`sends` has the requests of each element's action, and `left` those that the gate let out."""

    def __init__(self, *elements, sends, **fields):
        super().__init__(*elements, **fields)
        self.sends, self.left, self.holds_all = sends, [], False

    def intercept(self, may_leave):
        self.may_leave = may_leave

    def hold(self):
        self.holds_all = True

    def act(self, step, ref, *, same_node, wait_ms):
        self.left += filter(self.may_leave, self.sends.get(ref, ()))
        return super().act(step, ref, same_node=same_node, wait_ms=wait_ms)


class Proposes:
    """A repairer that proposes one ref, however wrong."""

    def __init__(self, ref, then=lambda: None, **fields):
        self.ref, self.then, self.fields, self.requests = ref, then, fields, []

    def __call__(self, request):
        self.requests.append(request)
        self.then()
        fields = {"step_index": request.step_index, "tab_id": request.tab_id} | self.fields
        return RepairProposal(ref=self.ref, **fields)
