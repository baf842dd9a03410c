// Checking that fields still hold what the steps entered, and whether a timer is about to send it.

import { ancestors, attribute, closest, is, isVisible, sensitivity, tidy, words } from "./aria.js";
import { selectorOf } from "./describe.js";
import { afresh, inside, match, nameFor } from "./match.js";
import { labelBeside } from "./signs.js";
import { essence, hasItsNumbers, isTheSameValue } from "./values.js";

export const hasPendingTimer = () => !dispatchEvent(new Event("program-store pending", { cancelable: true }));

// Whether the element opens another page without sending the last field that was filled: it is a link, or it submits
// another form.
export function leavesThePage(el) {
  const lastField = [...entered.keys()].at(-1);
  if (el.form && el.type === "submit" && lastField && lastField.form !== el.form) return true;
  return /^(?!#|javascript:)./i.test(attribute(closest(el, "a[href]") ?? el, "href"));
}

// The fields that steps have filled in. Each must hold its value whenever a later step may write.
export const entered = new Map();
const MAY_CHANGE_A_FIELD = words("click double_click right_click press drag");
export const MAY_WRITE = words("click double_click right_click check uncheck download press select upload drag");
export const FORMS = {
  date: "YYYY-MM-DD",
  month: "YYYY-MM",
  week: "YYYY-Www",
  time: "HH:MM",
  "datetime-local": "YYYY-MM-DDTHH:MM",
  color: "#rrggbb",
};
export const isAnEditor = (el) => el.isContentEditable || !!el.editContext;
// biome-ignore lint/performance/useDomNodeTextContent: an editor's lines are blocks, whose breaks must count
export const heldBy = (el) => el.editContext?.text ?? (el.isContentEditable ? el.innerText : (el.value ?? ""));
export const isEmpty = (el) => !(el.isContentEditable && !el.editContext ? el.textContent : heldBy(el));

const boxOf = (el) => el.control ?? el; // a label stands for its box
export const isTicked = (el) => boxOf(el).checked ?? attribute(boxOf(el), "aria-checked") === "true";
const stateOf = (el) => (isTicked(el) ? "ticked" : "unticked");

// Whether the field is tiny or invisible. Some editors take their keys in such a field, and show the text elsewhere.
export function isOnlyForKeys(el) {
  const { width, height } = el.getBoundingClientRect();
  const style = getComputedStyle(el);
  const room = width - (parseFloat(style.paddingLeft) + parseFloat(style.paddingRight) + 2 * el.clientLeft);
  return (
    (el.localName === "textarea" ? room : width) < 4 || height < 4 || !el.checkVisibility({ opacityProperty: true })
  );
}

// The other text in the field's widget, such as its tags or the other boxes of a one-time code.
function shownAround(el) {
  const widget = [el, ...ancestors(el)].slice(0, 5).at(-1);
  const texts = document.createTreeWalker(widget, NodeFilter.SHOW_TEXT);
  const parts = [];
  while (texts.nextNode()) if (!el.contains(texts.currentNode)) parts.push(texts.currentNode.nodeValue);
  const fields = [...widget.querySelectorAll("input:not([type=hidden])")];
  if (el.maxLength === 1)
    return fields
      .slice(fields.indexOf(el))
      .filter((each) => each.maxLength === 1)
      .map((each) => each.value)
      .join("");
  return [...parts, ...fields.filter((each) => each !== el).map((each) => each.value)].join(" ");
}

// Whether the value has moved from the field into its widget, as tags and the digits of a code do. The last tag may
// still be in the field.
function hasPassedItOn(el, { given, around }) {
  const now = shownAround(el);
  const [was, isNow] = [essence(around), essence(now)];
  const timesIn = (text, part) => text.split(essence(part)).length - 1;
  const isShown = (part) => timesIn(isNow, part) > timesIn(was, part) && hasItsNumbers(part, now, el);
  const tags = given.split(/[,;\n]/).filter(essence);
  if (!tags.length) return false;
  if (el.maxLength === 1) return isTheSameValue(given, [...now].slice(0, given.length).join(""), el);
  if (isEmpty(el)) return isShown(given) || tags.every(isShown);
  return tags.length > 1 && isTheSameValue(tags.at(-1), heldBy(el), el) && tags.slice(0, -1).every(isShown);
}

function holdsItsValue(el, entry) {
  const { given, before, is_typed } = entry;
  const held = heldBy(el);
  if (is(el, "select"))
    return [...el.selectedOptions].some((each) => [each.label, each.value].map(essence).includes(essence(given)));
  const typedInto = before.includes("_") ? before.replace(/_.*/, "") : before; // a mask's blanks are no text
  if ([given, typedInto + given].some((each) => isTheSameValue(each, held, el))) return true;
  const digits = (text) => [...text.replace(/\D/g, "")].sort().join("").replace(/^0+/, "");
  if (is_typed && el.type in FORMS) return !!held && (el.type !== "date" || digits(held) === digits(given));
  if (is_typed && before && isAnInsertion(before, given, held)) return true;
  const completes =
    is(el, "[role=combobox],[aria-autocomplete],[list]") ||
    inside(el, "[role=combobox]") ||
    el.selectionEnd > el.selectionStart;
  const mayHaveMore = completes || isAnEditor(el) || (is_typed && before);
  if (mayHaveMore && given && essence(held).includes(essence(given)) && hasItsNumbers(given, held, el)) return true;
  return hasPassedItOn(el, entry);
}

// Whether `now` is the old text with `added` at some place in it.
function isAnInsertion(old, added, now) {
  for (let at = now.indexOf(added); added && at >= 0; at = now.indexOf(added, at + 1)) {
    if (tidy(now.slice(0, at) + now.slice(at + added.length)) === tidy(old)) return true;
  }
  return false;
}

// The field of an entry, if it is still there and does not hold its value.
function unfaithful(node, entry) {
  if (entry.is_a_box) {
    // A long list may reuse a box for another row, so it counts only while its target finds it.
    const isLost = !entry.is_sent && stateOf(node) !== entry.given && match(entry.target, "check").found.includes(node);
    return isLost ? node : null;
  }
  const { found } = node.isConnected ? { found: [node] } : match(entry.target, "fill");
  const [el] = found;
  if (
    found.length !== 1 ||
    entry.is_only_for_keys ||
    !isVisible(el) ||
    (entry.is_sent && (isEmpty(el) || is(el, "select")))
  )
    return null;
  return holdsItsValue(el, entry) ? null : el;
}

function formatOf(el) {
  const limits = [
    el.type in FORMS && `the form ${FORMS[el.type]}`,
    el.type === "number" && "a number such as 1234.5",
    el.maxLength > 0 && `${el.maxLength} characters at most`,
    el.pattern && `the pattern ${el.pattern}`,
    el.placeholder && el.placeholder !== nameFor(el) && `something like "${el.placeholder}"`,
  ];
  return limits.filter(Boolean).join(", and ").toWellFormed();
}

// The fields are those of `LostValue`.
export const lostBy = (el, { given, is_a_box = false }) => ({
  field: nameFor(el) || labelBeside(el) || selectorOf(el),
  given,
  form: formatOf(el),
  held: is_a_box ? stateOf(el) : heldBy(el).toWellFormed(),
  is_secret: !!sensitivity(el),
});

function lostValue(entries = [...entered]) {
  for (const [node, entry] of entries) {
    const el = unfaithful(node, entry);
    if (el) return lostBy(el, entry);
  }
  return null;
}

// Stops checking each field that the last action has changed. The task meant that change, as when it picks a suggestion.
// This runs as soon as the next step has found its element, so a change that comes while that step waits is a loss.
export function acceptChanges({ sent_a_write }) {
  for (const [node, entry] of entered) {
    entry.is_sent ||= sent_a_write;
    if (entry.may_have_changed && unfaithful(node, entry)) entered.delete(node);
    entry.may_have_changed = false;
  }
}

// Returns a lost value that this action could send, or null.
export function beforeAnAction(asked) {
  acceptChanges(asked);
  return MAY_WRITE.has(asked.action) ? lostValue() : null;
}

// Returns a lost value if the text is too long for the field. This is checked first, since a `fill` may write at once.
export function wouldBeCut(el, { action, given }) {
  const isTooLong = action === "fill" && given !== null && el.maxLength > 1 && essence(given).length > el.maxLength;
  return isTooLong ? { ...lostBy(el, { given }), held: given.slice(0, el.maxLength).toWellFormed() } : null;
}

// The field in which the last steps' keys have moved the caret or selected some text.
export let caretIsSetIn = null;
export const CARET_KEY = /(^|\+)(Home|End|Arrow\w+|Page(Up|Down))$|^(Control|Meta|ControlOrMeta)\+(a|KeyA)$/i;

export function noteEntry(el, { action, target, given, key }) {
  if (action === "press" && CARET_KEY.test(key)) caretIsSetIn = el ?? document.activeElement;
  else if (action !== "type" && action !== "press") caretIsSetIn = null;
  else if (el && el !== caretIsSetIn) caretIsSetIn = null;
  const enters = action === "fill" || action === "type" || action === "select";
  const ticks = action === "check" || action === "uncheck";
  // This action may change an earlier step's box, as another radio button or a new filter for its list does.
  for (const entry of entered.values()) entry.may_have_changed ||= entry.is_a_box;
  if (enters || ticks) entered.delete(el);
  if (ticks && given !== null && is(boxOf(el), "input,[aria-checked]")) {
    entered.set(el, { target, given, is_a_box: true });
  } else if (enters && given !== null && is(el, "select")) {
    entered.set(el, { target, given, may_have_changed: true }); // a menu of commands resets itself at once
  } else if (enters && action !== "select" && given !== null && (is(el, "input,textarea") || isAnEditor(el))) {
    const is_typed = action === "type";
    entered.set(el, {
      target,
      given,
      is_typed,
      before: is_typed ? heldBy(el) : "",
      around: shownAround(el),
      is_only_for_keys: isOnlyForKeys(el),
    });
  } else if (MAY_CHANGE_A_FIELD.has(action) && key !== "Tab") {
    for (const entry of entered.values()) entry.may_have_changed = true;
  }
}

// The field that has just lost the focus. It is checked again at the click, since a date picker may overwrite it on
// blur.
export let justLeft = [];
export function forgetLeftFields() {
  justLeft = [];
}
for (const type of ["change", "blur"]) {
  addEventListener(
    type,
    (event) => {
      const [el] = event.composedPath();
      const entry = entered.get(el);
      if (entry && !entry.is_a_box && !afresh(() => unfaithful(el, entry))) justLeft = [[el, entry]];
    },
    true,
  );
}

// Returns a value that was lost as its field lost the focus. A click on a suggestion may replace it, so that gives
// null.
export function valueLostOnLeaving(clicked) {
  const floats = (at) => getComputedStyle(at).position === "absolute" && !at.contains(justLeft[0]?.[0]);
  const isASuggestion =
    inside(clicked, "[role=option],[role=listbox],[role=gridcell]") || [...ancestors(clicked)].some(floats);
  return isASuggestion ? null : lostValue(justLeft);
}
