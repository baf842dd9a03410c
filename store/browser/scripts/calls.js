// What the driver may ask of a frame. Only those for editors change the page's own state.

import { aim, aimAt, aimed } from "./aim.js";
import { ancestors, attribute, closest, is, isControl, isVisible, roleOf, sensitivity, tidy } from "./aria.js";
import { busyParts, changes, isParsing, noteChanges, viewOf, watcher } from "./changes.js";
import { describe, fingerprint, hasClassLike, hasOwnText, nodeOf, pageOf, refOf } from "./describe.js";
import { lostByEditor, pasteIntoEditor, selectInEditor, wholeValueOf } from "./editors.js";
import { beforeAnAction, caretIsSetIn, hasPendingTimer, isTicked, lostBy, MAY_WRITE, noteEntry } from "./entries.js";
import { layoutOf, nameInTheLastPlace } from "./layout.js";
import {
  afresh,
  all,
  BLOCKED,
  containersFor,
  faceOf,
  hiddenMatches,
  inside,
  inViewport,
  isDisabled,
  match,
  PLAIN,
  reachability,
  testIdOf,
} from "./match.js";
import { ERROR_CLASS, isMessage, rowsOf, sight } from "./scene.js";
import { contentOfBox, scrollBox, scrollingBoxes } from "./scrolling.js";
import { select } from "./select.js";
import { controlsIn, surroundings } from "./surroundings.js";
import { targetsFor } from "./targets.js";
import { visibleLines, visibleText } from "./text.js";

const MAX_ELEMENTS = 20000;
export const FIELD = "input,textarea,select,[contenteditable]";
const marks = [];
const badges = [];

// One element that cannot be read must not hide the others. A wrong selector still fails them all.
function describedIfReadable(el, target) {
  try {
    return [describe(el, target)];
  } catch (error) {
    if (error.name === "SyntaxError") throw error;
    return [];
  }
}

const calls = {
  // `since` is the time of the last action.
  find({ target, action, since }) {
    if (isParsing()) return null; // a second match may not be parsed yet
    const { level, found } = match(target, action);
    const [el] = found;
    if (found.length !== 1) return { level, refs: found.map(refOf) };
    aimAt(el, changes.count);
    return {
      level,
      refs: [refOf(el)],
      fingerprint: { ...fingerprint(el, target), ...layoutOf(el, target, action) },
      view: viewOf(el, since),
    };
  },

  observe({ target }) {
    const isText = (el) => !el.firstElementChild && el.textContent.trim() && !closest(el, "a,button,label");
    const wanted = (el, role) =>
      isControl(el, role) ||
      (role !== "generic" && (target.role ? role === target.role : /heading|status|alert/.test(role))) ||
      ((target.selector || target.test_id) && (testIdOf(el) || isText(el))) ||
      (target.text && hasOwnText(el));
    const found = all().filter((el) => wanted(el, roleOf(el)) && reachability(faceOf(el) ?? el) === PLAIN);
    const elements = found.slice(0, MAX_ELEMENTS).flatMap((el) => describedIfReadable(el, target));
    return {
      page: pageOf(),
      elements,
      cut_short: found.length > MAX_ELEMENTS,
      target_hidden: hiddenMatches(target).length > 0,
    };
  },

  inspect({ ref, target }) {
    const el = nodeOf(ref);
    return el && reachability(el) < BLOCKED ? describe(el, target) : null;
  },

  aim,

  // Asked by Playwright each time it resolves the element that it is about to act on.
  resolve() {
    const ready = aimed?.asked && (aimed.el.isConnected || aim(aimed.asked).state === "ready");
    return ready ? [aimed.el.localName === "option" ? closest(aimed.el, "select") : aimed.face] : [];
  },

  outcome: () => aimed && { fired: aimed.fired, vetoed: aimed.vetoed, lost: aimed.lost },

  // Checks this frame's filled fields, before an action in another frame or a key press without a target.
  lostValue(asked) {
    const lost = beforeAnAction(asked);
    if (!lost && MAY_WRITE.has(asked.action)) noteEntry(null, asked);
    return lost;
  },

  refusedValue: (entry) => lostBy(aimed.el, entry),

  // Whether the box is checked. If the page has replaced its node, the target is matched again.
  isChecked({ target }) {
    const { found } = aimed.el.isConnected ? { found: [aimed.el] } : match(target, "check");
    return found.length === 1 ? isTicked(found[0]) : null;
  },

  hasEditContext: () => !!aimed.el.editContext,

  selectInEditor,

  pasteIntoEditor,

  lostByEditor,

  // Returns true if the caret is in place for typing, and false if the driver must move it to the end. An earlier
  // step's key may have placed it. In a masked field such as "12/__", this moves it to the first blank.
  placeCaret() {
    if (caretIsSetIn === aimed.el) return true;
    const at = aimed.el.localName === "input" ? aimed.el.value.search(/_[^\p{L}\p{N}]*_\W*$/u) : -1;
    if (at >= 0) aimed.el.setSelectionRange(at, at);
    return at >= 0;
  },

  // The indexes of the options to select, so that the aimed option is added (`chosen`) or removed.
  choices({ chosen }) {
    const list = closest(aimed.el, "select");
    return [...list.options]
      .filter((each) => (each === aimed.el ? chosen : each.selected && list.multiple))
      .map((each) => each.index);
  },

  read({ ref, rows }) {
    const el = nodeOf(ref);
    return el && (rows ? JSON.stringify(rowsOf(el)) : wholeValueOf(el));
  },

  sight,
  controls: () => controlsIn(document.documentElement).map((el) => describe(el)),

  surroundings,
  nameInTheLastPlace,

  hasPendingTimer,

  scrollingBoxes,

  scrollBox,

  contentOfBox,

  // Like `find`, but returns only refs, and does not choose the element for the next action.
  refs: ({ target, action }) => match(target, action).found.map(refOf),

  targets: ({ ref, action }) => (nodeOf(ref) ? targetsFor(nodeOf(ref), action) : []),

  text({ within }) {
    if (isParsing()) return null;
    return (within ? [...containersFor(within)] : [document.body]).map(visibleText);
  },

  // The page's text, for suggesting conditions. Controls are left out: sites rename them, and a condition is never
  // repaired.
  passages() {
    const CONTROL =
      "a,button,label,select,textarea,option,nav,time,[role=button],[role=link],[role=tab],[role=menuitem]";
    const kindOf = (el) => {
      if (is(el, "th,[role=columnheader]")) return "header";
      if (hasClassLike(el, ERROR_CLASS) && !el.querySelector("form,input")) return "error";
      return /^(status|alert|heading)$/.test(roleOf(el)) ? roleOf(el) : isMessage(el) && "status";
    };
    const roleAround = (el) => [el, ...ancestors(el)].slice(0, 5).map(kindOf).find(Boolean);
    const passages = all()
      .filter((el) => hasOwnText(el) && !inside(el, CONTROL) && reachability(el) === PLAIN)
      .slice(0, 2000)
      .flatMap((el) => {
        const parts = el.querySelector(CONTROL) ? [...el.childNodes].map((node) => node.data ?? "") : visibleLines(el);
        return parts.map((part) => [roleAround(el) ?? "text", tidy(part)]);
      });
    return { text: visibleText(document.body), passages };
  },

  states({ target, with_values }) {
    if (isParsing()) return null;
    const { level, found } = match(target, null);
    return (level === BLOCKED && found.every((el) => inside(el, "[aria-hidden=true]")) ? [] : found).map((el, i) =>
      i > 1
        ? {}
        : {
            values: with_values
              ? [wholeValueOf(el), ...(el.localName === "select" ? [el.value.toWellFormed()] : [])]
              : [],
            checked: el.checked ?? (attribute(el, "aria-checked") || attribute(el, "aria-pressed")) === "true",
            editable: (is(el, FIELD) || !!el.editContext) && !isDisabled(el) && !el.readOnly,
          },
    );
  },

  quiet({ milliseconds }) {
    return !isParsing() && !busyParts().length && Date.now() - changes.lastContent >= milliseconds;
  },

  // Lists the text that a screenshot could show. The driver decides what to mask, so the page is never told a secret.
  showing() {
    const textOf = (el) => {
      if (is(el, "input,textarea")) return `${el.value} ${el.placeholder}`;
      // such as a code with a box for each digit
      const pieces = el.childElementCount > 1 && !el.querySelector(":scope > * > *");
      return hasOwnText(el) || pieces ? el.textContent : "";
    };
    const shown = all().filter((el) => (sensitivity(el) || textOf(el).trim()) && isVisible(el));
    return shown.map((el) => [refOf(el), !!sensitivity(el), textOf(el).toWellFormed()]);
  },

  selected: ({ selector }) => select(selector),

  these: ({ refs }) => refs.map(nodeOf).filter(Boolean),

  // An animation draws the outline without touching the page's elements or styles.
  mark({ refs, numbers }) {
    for (const mark of marks.splice(0)) mark.cancel();
    for (const badge of badges.splice(0)) badge.remove();
    refs.forEach((ref, index) => {
      const el = nodeOf(ref);
      if (!el) return;
      if (index === 0 && !inViewport(el)) el.scrollIntoView({ block: "center", behavior: "instant" });
      const look = { outline: "3px solid #e6007a", outlineOffset: "2px" };
      marks.push(el.animate([look, look], { duration: 1e9 }));
      if (!numbers) return;
      const box = el.getBoundingClientRect();
      const badge = document.createElement("store-badge");
      badge.textContent = index + 1;
      badge.style.cssText =
        `position:absolute;z-index:2147483647;left:${box.x + scrollX - 14}px;` +
        `top:${box.y + scrollY - 14}px;padding:1px 6px;background:#e6007a;color:#fff;font:bold 14px sans-serif`;
      badges.push(document.documentElement.appendChild(badge));
    });
  },
};

// Runs one of `calls`, unless the frame is out of scope. It tests `origin`, which a blank frame inherits from its page.
export function call(name, argument, scope) {
  noteChanges(watcher.takeRecords());
  if (scope && origin !== "null" && !scope.includes(origin)) return null;
  return afresh(() => calls[name](argument));
}
