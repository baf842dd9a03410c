// The last checks before an action. Scrolling can give a node to another row, so they follow it.

import { ancestors, attribute, CONTROLS, closest, cut, is, isVisible, roleOf, words } from "./aria.js";
import { FIELD } from "./calls.js";
import { changes } from "./changes.js";
import { nodeOf, pathOf, RECORD, refOf } from "./describe.js";
import {
  acceptChanges,
  beforeAnAction,
  entered,
  forgetLeftFields,
  hasPendingTimer,
  justLeft,
  leavesThePage,
  noteEntry,
  valueLostOnLeaving,
  wouldBeCut,
} from "./entries.js";
import {
  afresh,
  BLOCKED,
  containersFor,
  elementAt,
  faceOf,
  inViewport,
  isDisabled,
  isIn,
  match,
  nameFor,
  reachability,
} from "./match.js";
import { messages } from "./scene.js";
import { filledForms, isSubmit, noteShown } from "./signs.js";
import { DIALOG, noteDialogs, shownDialogs } from "./surroundings.js";
import { visibleText } from "./text.js";

const POINTING = words("click double_click right_click hover check uncheck download upload drag");
export let aimed = null;
export let acted = null; // the control of the last action, its place, and the time

// The text of an element and its row. It ignores styles, so hovering does not change it.
const wordsOf = (el) => `${attribute(el, "aria-label")} ${el.textContent} ${closest(el, RECORD)?.textContent}`;

// Remembers the element for the next action. `seen` is the page's change count when the target matched.
export function aimAt(el, seen) {
  aimed = {
    ref: refOf(el),
    el,
    face: el,
    words: wordsOf(el),
    seen,
    scrolled: false,
    frames: 0,
    armed: false,
    fired: false,
    vetoed: false,
  };
}

// Matches the target again, and returns its element. Returns null if that may not be the one that was found before.
function confirmed({ target, action, same_node }) {
  const { el } = aimed;
  if (el.isConnected && el.getRootNode() === document && !aimed.scrolled && aimed.seen === changes.count) return el;
  const { found } = match(target, action);
  if (found.length !== 1 || (same_node && found[0] !== el)) return null;
  const moved = found[0] !== el || aimed.scrolled;
  const byPlace = target.selector && !target.name && !target.text && !target.within;
  return byPlace && moved && wordsOf(found[0]) !== aimed.words ? null : found[0];
}

// Returns `{ point }` for an uncovered point of the element, or else `{ cover }`. On a control, it avoids points that
// belong to another control inside it.
export function pointOn(el) {
  const box = el.getBoundingClientRect();
  const rects = [...el.getClientRects()].filter((rect) => rect.width > 1 && rect.height > 1);
  const spots = [
    [0.5, 0.5],
    ...[0.5, 0.15, 0.03, 0.85].flatMap((y) => [0.5, 0.25, 0.75, 0.05, 0.95].map((x) => [x, y])),
  ];
  const isWrapper = !CONTROLS.has(roleOf(el)) && el.localName !== "label";
  let cover = null;
  let fallback = null;
  for (const rect of rects.slice(0, 3)) {
    const [left, top] = [Math.max(rect.left, 0), Math.max(rect.top, 0)];
    for (const [across, down] of spots) {
      const x = left + across * (Math.min(rect.right, innerWidth) - left);
      const y = top + down * (Math.min(rect.bottom, innerHeight) - top);
      const hit = elementAt(x, y);
      const path = hit ? [hit, ...ancestors(hit)] : [];
      const between = path.slice(0, path.indexOf(el));
      const through =
        hit &&
        getComputedStyle(el).pointerEvents === "none" &&
        hit === closest(el, "a,button,[role=button],[role=link]");
      const point = { x: x - box.left - el.clientLeft, y: y - box.top - el.clientTop };
      if (!path.includes(el) && !through) cover ??= hit;
      else if (through || isWrapper || !between.some((at) => CONTROLS.has(roleOf(at)) && at !== el.control))
        return { point };
      else fallback ??= point;
    }
  }
  return fallback ? { point: fallback } : { cover };
}

// The banner or dialog that the element under the pointer is a part of.
export function wholeCover(part) {
  const isWhole = (at) => /fixed|sticky/.test(getComputedStyle(at).position) || is(at, DIALOG);
  return [part, ...ancestors(part)].find(isWhole) ?? part;
}

function coverInWords(cover) {
  const el = cover && wholeCover(cover);
  if (!el || el === document.documentElement) return "something without a name";
  const name = nameFor(el) || visibleText(el);
  const mark = attribute(el, "id") ? `#${attribute(el, "id")}` : el.classList[0] ? `.${el.classList[0]}` : "";
  return name
    ? `${roleOf(el) === "generic" ? "" : `${roleOf(el)} `}"${cut(name, 100)}"`
    : `the element ${el.localName}${mark}`;
}

// Whether the whole element is in view. If it is not, Playwright would scroll to it after our checks.
const isWhollyShown = (el) =>
  inViewport(
    el,
    (box, area) =>
      box.left >= area.left - 1 &&
      box.right <= area.right + 1 &&
      box.top >= area.top - 1 &&
      box.bottom <= area.bottom + 1,
  );

function scrollTo(el) {
  el.scrollIntoView({ block: "center", inline: "nearest", behavior: "instant" });
  const mine = Object.assign(aimed, { scrolled: true, frames: 2 });
  requestAnimationFrame(() => requestAnimationFrame(() => (mine.frames = 0)));
  setTimeout(() => (mine.frames = 0), 500); // a tab in the background has no frames
  return { state: "scrolling" };
}

// What the gate must know of the element's form and page. The fields are those of `Form`.
function formFacts(el) {
  const own = el.form
    ? /** @type {HTMLInputElement[]} */ ([...Reflect.get(HTMLFormElement.prototype, "elements", el.form)])
        .filter((each) => each.name)
        .slice(0, 2000)
    : [];
  const sends = (each) =>
    !each.disabled &&
    (/^(checkbox|radio)$/.test(each.type) ? each.checked : !/^(submit|button|image|reset)$/.test(each.type));
  const names = (test) => own.filter(test).map((each) => each.name.toWellFormed());
  const meta = /** @type {HTMLMetaElement[]} */ ([...document.querySelectorAll("meta[name][content]")])
    .slice(0, 100)
    .filter((each) => each.content.length >= 16);
  return {
    presets: names(sends),
    unticked: names((each) => each.type === "checkbox" && !each.checked),
    buttons: names(isSubmit),
    is_filled: filledForms.has(el.form),
    meta: Object.fromEntries(meta.map((each) => [each.name.toWellFormed(), each.content.toWellFormed()])),
  };
}

// Checks that the element can be acted on now. The result's `state` is "ready", or else says why not: "scrolling",
// "saving", "gone", "disabled", "covered" or "lost".
export function aim(asked) {
  if (aimed?.ref !== asked.ref && nodeOf(asked.ref)) aimAt(nodeOf(asked.ref), -1);
  if (aimed?.ref !== asked.ref) return { state: "gone" };
  if (aimed.frames) return { state: "scrolling" };
  const el = confirmed(asked);
  const { action, target } = asked;
  if (!el) return { state: "gone" };
  if (!hasPendingTimer()) acceptChanges(asked); // until then, the last action may still be at work
  if (action !== "hover" && isDisabled(el)) return { state: "disabled" };
  if (reachability(el) === BLOCKED && action !== "upload")
    return { state: "covered", cover: coverInWords(shownDialogs().at(-1)) };
  if ((action === "click" || asked.key === "Enter") && leavesThePage(el) && hasPendingTimer())
    return { state: "saving" };
  const lost = beforeAnAction(asked) ?? wouldBeCut(el, asked);
  if (lost) return { state: "lost", lost };
  const points = POINTING.has(action) && el.type !== "file" && el.localName !== "option";
  let face = el;
  let spot = points && inViewport(el) ? pointOn(el) : {};
  if (points && !spot.point && faceOf(el)) {
    face = faceOf(el);
    spot = inViewport(face) ? pointOn(face) : {};
  }
  const inReach = points ? spot.point && isWhollyShown(face) : inViewport(el) || !isVisible(el);
  if (!inReach && !aimed.scrolled) return scrollTo(face);
  if (points && !spot.point) {
    if (!inViewport(face)) face.scrollIntoView({ block: "center", behavior: "instant" });
    return { state: "covered", cover: coverInWords(spot.cover) };
  }
  const armed = points && (aimed.scrolled || !!target.within);
  Object.assign(aimed, {
    el,
    face,
    asked,
    armed,
    words: wordsOf(el),
    seen: changes.count,
    hovered: false,
    vetoed: false,
    lost: null,
  });
  const { form } = closest(el, "select") ?? el;
  if (form && is(el, `${FIELD},option`) && roleOf(el) !== "button") filledForms.add(form);
  acted = { el, role: roleOf(el), path: pathOf(el), at: Date.now() };
  if (asked.tracks_new_controls) noteShown();
  noteDialogs();
  noteEntry(el, asked);
  const leavesAField =
    points && entered.has(document.activeElement?.shadowRoot?.activeElement ?? document.activeElement);
  return {
    state: "ready",
    point: spot.point ?? null,
    armed: armed || leavesAField,
    tag: el.localName,
    role: roleOf(el),
    form: formFacts(el),
    messages: messages(),
  };
}

// Whether the element is still the target. Its row can change while the pointer travels to it, and then the listeners
// below keep the click from the page. Hovering may change a name, so after the first event only `within` is checked.
function stillRight() {
  const {
    el,
    asked: { target, action },
    hovered,
  } = aimed;
  if (wordsOf(el) === aimed.words) return true;
  return afresh(() =>
    hovered ? !target.within || isIn(el, containersFor(target.within)) : match(target, action).found.includes(el),
  );
}

for (const type of [
  "pointerover",
  "pointermove",
  "pointerdown",
  "mousedown",
  "pointerup",
  "mouseup",
  "click",
  "dblclick",
  "contextmenu",
]) {
  addEventListener(
    type,
    (event) => {
      if (!event.isTrusted || !aimed?.asked || !event.composedPath().includes(aimed.face)) return;
      aimed.vetoed ||= aimed.armed && !stillRight();
      if (type === "pointerdown") forgetLeftFields();
      if (type === "click" && justLeft.length) {
        aimed.lost = afresh(() => valueLostOnLeaving(aimed.face));
        aimed.vetoed ||= !!aimed.lost;
        if (aimed.lost) justLeft[0][1].may_have_changed = false;
      }
      aimed.hovered = true;
      if (aimed.vetoed) {
        event.preventDefault();
        event.stopImmediatePropagation();
      } else if (type === "pointerdown") aimed.fired = true;
      else if (type === "click" || type === "contextmenu") aimed.armed = false;
    },
    true,
  );
}
