"""What a driver saw of an element, and what a passing run remembers of it."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from store.program._baseline import BaselineRequest
from store.program._model import Count, Model, digest_of
from store.program._target import Role, Within
from store.program._urls import StoredUrl

_PEER_NAME = 100  # characters; a fingerprint keeps this much of each peer's name
_Pixel = Annotated[int, Field(gt=-(2**53), lt=2**53)]


class Element(Model):
    """One element of a live page. A driver fills in what it can see.

    For a `text` target, `name` is the element's text. `icon` describes a control that has no name.
    `url` is that of the element's frame, `field` its `name` attribute, `choice` the value that a
    radio button, checkbox or button sends, and `query_key` a 16-bit hash of the query and fragment
    that `href` has lost. `selector` never depends on position. `record` is the text of the row,
    list item or card around the element, and `box` is (x, y, width, height) on the page. For a
    target with a selector, `card` is the first lasting text around it, whatever the markup.

    `text`, `title` and `label` are what else a person reads on or beside it. The last fields tell
    of this moment, and are never stored.
    """

    ref: str = ""
    role: Role
    name: str = ""
    icon: str = ""
    url: StoredUrl = ""
    href: StoredUrl = ""
    written_href: str = Field("", exclude=True, repr=False)
    query_key: str = ""
    test_id: str = ""
    selector: str = ""
    sensitive: Literal["", "password", "card", "one-time-code"] = ""
    disabled: bool = False
    in_viewport: bool = True
    in_container: bool = True
    tag: str = ""
    id: str = ""
    field: str = ""
    type: str = ""
    choice: str = ""
    classes: tuple[str, ...] = ()
    form: str = ""
    containers: tuple[Within, ...] = ()
    heading: str = ""
    record: str = ""
    card: str = ""
    nearby: str = ""
    path: str = ""
    box: tuple[_Pixel, _Pixel, _Pixel, _Pixel] = (0, 0, 0, 0)
    text: str = ""
    title: str = ""
    label: str = ""
    located: bool = Field(False, exclude=True)  # the target's `or_selector` finds it
    row: str = Field("", exclude=True)  # selects the row around it that has the target's text
    submits: bool = Field(False, exclude=True)  # a submit button of a form that the task filled
    is_main: bool = Field(False, exclude=True)  # the main button of its dialog or form
    is_new: bool = Field(False, exclude=True)  # the last action has shown it
    appeared_ms: int = Field(0, exclude=True)  # how long after the last action it appeared
    is_blank: bool = Field(False, exclude=True)  # an empty field, or a box that is not ticked
    asks_for: tuple[str, ...] = Field((), exclude=True)  # words that a field may want to confirm

    def __str__(self) -> str:
        return f'{self.role} "{self.name}"'


class Page(Model):
    url: StoredUrl = ""
    route: str = ""
    title: str = ""
    heading: str = ""
    status: Count = 0  # if the site answered with an error
    has_a_value: bool = False  # its address has a parameter's value, so it varies between runs


class Fingerprint(Model):
    """A target as it was on a passing run.

    `peers` names the other elements of its role that stand right beside it. The rest are often
    other people's rows, so a driver gives them as `far_peers`, and only `peer_digests` are stored.
    On a crowded page these are the nearest and the most alike, and `more_peers` is set.

    `baseline` is what the step sent, or None if that is not known. A step with no target has a
    fingerprint only for that. `led_to` is the page on which its conditions held. `requests`,
    `effects`, `sent` and `salt` are what earlier releases kept of the requests, and are never read.
    """

    element: Element
    # No other element of its role has a name that contains this one.
    has_a_name_of_its_own: bool = False
    has_a_glyph: bool = False  # an icon font adds a character to its name, for Playwright
    outline: str = ""  # a digest of a test's page, which stays the same while its controls do
    page: Page = Page()
    peers: tuple[str, ...] = ()
    far_peers: tuple[str, ...] = Field((), exclude=True, repr=False)
    peer_digests: str = ""
    more_peers: bool = False
    columns: tuple[str, ...] = ()  # the headings of the table that it is, or is in
    column: Count | None = None  # the index of its own column there
    row_is_named_in_full: bool = False  # its target's `has_text` is a whole text of that row
    default_button: Element | None = None  # the one that Enter in this field presses
    became: str = ""  # the control's new name, if the action changed it, as with a toggle
    baseline: tuple[BaselineRequest, ...] | None = None
    led_to: Page | None = None
    requests: tuple[JsonValue, ...] | None = None
    sent: tuple[JsonValue, ...] | None = None
    effects: tuple[JsonValue, ...] = ()
    # The last passing run found the target at this other element. It replaces `element` only if the
    # next passing run finds the target there too.
    stranger: Element | None = None
    salt: str = ""


def without_far_names(seen: Fingerprint) -> Fingerprint:
    digests = {*seen.peer_digests.split(), *map(_peer_digest, seen.far_peers)}
    return seen.copy_with(far_peers=(), peer_digests=" ".join(sorted(digests)))


def had_peer(remembered: Fingerprint, name: str) -> bool:
    name = name if len(name) <= _PEER_NAME else name[:_PEER_NAME] + "…"
    return (
        name in remembered.peers
        or name in remembered.far_peers
        or _peer_digest(name) in remembered.peer_digests
    )


def _peer_digest(name: str) -> str:
    """Return a 24-bit digest: enough to recognise a name again, too short to reveal it."""
    return digest_of(name.encode(errors="surrogatepass"))[:6]


class StepFingerprint(Model):
    """`target_key` names the target that found it, if that is not the one of the run's version."""

    step_index: Count
    fingerprint: Fingerprint
    target_key: str = ""


class Fingerprints(Model):
    """What one run leaves. With the `salt`, its digest says nothing once it is erased.

    `edited` is the digest of the definition that they are of, if that is an edit under review.
    """

    steps: tuple[StepFingerprint, ...]
    salt: str = ""
    edited: str = ""


def is_in_a_dialog(element: Element) -> bool:
    return any(each.role in ("dialog", "alertdialog") for each in element.containers)
