"""What a step sent, remembered without its values.

A part of a path, or a field's value, is a *mark*: its kind, and for some kinds a salted digest.

given:D   a parameter, an output or a step's value. D is that of the template, never of the value.
word:D    a constant
number:D  a constant number, which often names a record
aside:D   a constant part of a path that says nothing of its own, such as `api` or `edit`
preset:D  a number that the site put into a hidden field
id        volatile: a token, a time or a long generated id
any       volatile: filled in by the site, or different on two passing runs
number    volatile: a number that was different on two passing runs
label     the control's own label
empty     nothing

A value of a request that is being judged may have several readings, joined by `|`. The first is
the one that would be remembered.
"""

from typing import Literal

from store.program._model import Count, Model


class Effect(Model):
    """One request. A `write` is any but a read, a `page` a navigation, and a `read` a script's.

    `step_index` is the step in whose time it came. It is `late` if that step's action did not
    directly cause it, and `background` if it goes on whatever the user does. It is `unread` if the
    browser did not show its body, and `toggles` if its address says that it switches something.
    """

    step_index: Count = 0
    kind: Literal["write", "page", "read"]
    method: str
    path: tuple[str, ...] = ()
    fields: dict[str, str] = {}
    late: bool = False
    background: bool = False
    unread: bool = False
    toggles: bool = False


class Sent(Model):
    """A request that came up behind the gate. `shown` is its method and its path's plain words."""

    effect: Effect
    shown: str
    let_through: bool = False  # by a person, who was shown how it differed


class Trial(Model):
    """What a guess was measured against, from its step until the gate opened, and what came up.

    `value` is the mark of what the guess typed, which a request must carry to prove its field.
    """

    expected: tuple[Effect, ...] = ()
    sent: tuple[Sent, ...] = ()
    value: str = ""


EffectVerdict = Literal["same", "drifted", "blocked", "unseen"]
