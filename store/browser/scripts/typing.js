// What a person types. A plain field is filled with its last value. One that takes keys itself gets the keys.

import { ancestors, CONTROLS, is, roleOf, sensitivity, tidy } from "./aria.js";
import { CARET_KEY, FORMS, heldBy, isAnEditor, isEmpty, isOnlyForKeys } from "./entries.js";
import { deedOn, editorOf, expectText, isChoice, leaveOut, listensTo, on, send, takesText } from "./record.js";
import { visibleText, withOptionalSpaces } from "./text.js";
import { isTheSameValue } from "./values.js";

const wasSensitive = new WeakMap(); // "Show password" turns the field into a plain one
export let typing = null;
export function endTyping() {
  typing = null;
}

const textIn = (el) => (el.isContentEditable ? heldBy(el).replace(/\n$/, "") : heldBy(el)).toWellFormed();

// The fields that were seen to write their own text, and let no input through.
const writesItself = new WeakSet();
// Whether the field handles keys itself. A `fill` could not repeat what is done there, so every key is recorded.
const handlesKeys = (el) =>
  writesItself.has(el) || !!el.editContext || (el.localName === "textarea" && isOnlyForKeys(el));

// Returns the typing state for this field, and starts one if needed. Its `keys` is what was typed at the field's end,
// or null once the person has edited it in another way.
function typingIn(el) {
  if (sensitivity(el)) wasSensitive.set(el, sensitivity(el));
  if (typing?.el !== el) {
    const hears =
      listensTo(el, "keydown", "beforeinput") ||
      [el, ...ancestors(el), document].some((at) => listensTo(at, "keyup", "keypress"));
    typing = {
      ...deedOn(el, "fill"),
      start: textIn(el),
      keys: "",
      cleared: false,
      needsKeys: hears || handlesKeys(el),
    };
  }
  return typing;
}

// Reports a `type` if the recorded keys are needed and explain the field's current text, and otherwise a `fill`.
function report(field) {
  const { el, targets, keys, start, pasted } = field;
  const text = textIn(el);
  const sensitive = wasSensitive.get(el) ?? "";
  const letters = (each) => each.replace(/[^\p{L}\p{N}]/gu, "").toLowerCase(); // a mask adds signs of its own
  const givesItsText = (before) => letters(before + keys) === letters(text);
  const cleared = field.cleared || (!!keys && !field.followsAKey && !givesItsText(start) && givesItsText(""));
  const isPlain = text === (cleared ? "" : start) + keys;
  const keysExplainIt = givesItsText(cleared ? "" : start) || handlesKeys(el) || el.isContentEditable;
  const isRewritten =
    !!keys &&
    !isPlain &&
    !sensitive &&
    is(el, "input,textarea") &&
    !isOnlyForKeys(el) &&
    !isTheSameValue(keys, text, el);
  const became = isRewritten ? text : "";
  if (keys && keysExplainIt && (field.needsKeys || !isPlain))
    send({ action: "type", targets, value: keys, cleared, sensitive, became });
  else if (text !== start || field.reported)
    send({ action: "fill", targets, value: text, sensitive, pasted: pasted === text ? text : "", cleared: !!start });
  if (keys === null && handlesKeys(el))
    leaveOut("how the text of a field that takes keys itself was edited. Check its value");
  field.reported ||= !!keys || text !== start;
}

// Records that the person left the field, since many fields save on blur.
export const leaveField = () => send({ action: "leave", targets: typing.targets });

function selectionIn(el) {
  if (el.editContext) return { whole: false, atEnd: true };
  if (!el.isContentEditable) {
    const { selectionStart: from, selectionEnd: to, value } = el;
    // A number or email input has no `selectionStart`, so use the document's selection.
    if (from === null)
      return { whole: !!value && getSelection().toString() === value, atEnd: !getSelection().toString() };
    return { whole: !!value && from === 0 && to === value.length, atEnd: !/[\p{L}\p{N}]/u.test(value.slice(from)) };
  }
  const selection = getSelection();
  const rest = document.createRange();
  rest.selectNodeContents(el);
  if (selection.rangeCount && el.contains(selection.focusNode))
    rest.setStart(selection.focusNode, selection.focusOffset);
  const whole = !!textIn(el).trim() && tidy(selection.toString()) === tidy(textIn(el));
  return { whole, atEnd: selection.isCollapsed && !rest.toString().trim() };
}

// `text` is what a key adds, or null for Backspace.
function type(el, text) {
  if (handlesKeys(el)) noteClickInText(el, "");
  const field = typingIn(el);
  const { whole, atEnd } = selectionIn(el);
  if (whole && !field.followsAKey) Object.assign(field, { keys: text ?? "", cleared: !!field.start.trim() });
  else if (field.keys === null || !(atEnd || handlesKeys(el)) || (text === null && !field.keys)) field.keys = null;
  else field.keys = text === null ? [...field.keys].slice(0, -1).join("") : field.keys + text;
  field.awaited = true;
  // This runs after the page has handled the key. If no input event came, the page writes the field's text itself.
  pending = () => {
    pending = null;
    if (field.awaited) writesItself.add(el);
    Object.assign(field, { needsKeys: field.needsKeys || field.awaited, awaited: false });
    report(field);
  };
}
let pending = null;
for (const type of ["keyup", "keydown", "pointerdown", "focusout"]) on(type, () => pending?.());

on("input", (event, hit) => {
  const el = editorOf(hit);
  if (!takesText(el) || !(event.isTrusted || typing?.el === el)) return;
  const field = typingIn(el);
  if (field.awaited) field.awaited = !event.isTrusted;
  else if (event.isTrusted) {
    // Pasted, dropped, composed or chosen: there were no keys to repeat.
    field.keys = null;
    field.reported = true;
    report(field);
  }
});
on("focusin", (_event, hit) => hit.nodeType === Node.ELEMENT_NODE && takesText(hit) && typingIn(editorOf(hit)));
on("paste", (event, hit) => {
  const el = editorOf(hit);
  const text = event.clipboardData.getData("text/plain");
  if ((isAnEditor(el) || handlesKeys(el)) && text)
    type(el, text); // an editor takes a paste itself
  else if (takesText(el)) typingIn(el).pasted = text;
});

const EDITING = /^(Control|Meta)\+(Shift\+)?([acvxyz]|Arrow\w+|Home|End|Backspace|Delete)$/i;
const MOVING =
  /^(Shift\+)?(Tab|Arrow\w+|Home|End|Page\w+|Delete|Backspace|Shift|Control|Alt|Meta|CapsLock|AltGraph|Dead|Process|Unidentified)$/;

// Whether the key moves the caret or deletes text. A Backspace that undoes a key just typed counts as typing, and
// copying and pasting are reported separately.
function isAnEditingKey(key, el) {
  if (key === "Backspace") return typing?.el !== el || !typing.keys;
  return CARET_KEY.test(key) || /Delete$|\+(Backspace|[xyz])$/i.test(key);
}

// In an empty field, such a key can only be meant for the page: it removes a tag, or recalls an entry.
const hasNoTextToEdit = (key, el) =>
  !key.includes("+") && isEmpty(el) && !(el.type in FORMS) && el.type !== "number" && !typing?.reported;

function pressInField(el, key) {
  noteClickInText(el, key);
  send({ ...deedOn(el, "press"), value: key.replace(/^(Control|Meta)\+(?=(Shift\+)?[axyz]$)/i, "ControlOrMeta+") });
  typingIn(el).followsAKey = handlesKeys(el);
}

// Warns if a click placed the caret in an editor. A run cannot repeat that, since it clicks the middle of an element.
function noteClickInText(el, key) {
  const isAnywhere = /^(Control|Meta)\+(Home|End|a)$/i.test(key);
  if (clickedText && !isAnywhere && (el.editContext || isOnlyForKeys(el)))
    leaveOut("where a click put the caret in an editor's text. Check what a run types there");
  clickedText = false;
}
let clickedText = false;
on(
  "pointerdown",
  (_event, hit) => (clickedText = !CONTROLS.has(roleOf(hit)) || isAnEditor(hit) ? !!visibleText(hit) : false),
);

// The selected text, with the spaces between boxes that `visibleText` has and the browser's selection lacks.
function selectedText() {
  const text = tidy(getSelection().toString()).slice(0, 200);
  const shown = visibleText(document.body);
  return shown.includes(text) ? text : (shown.match(new RegExp(withOptionalSpaces(text), "i"))?.[0] ?? text);
}

on("keydown", (event, hit) => {
  if (!event.isTrusted || event.isComposing || /^(Shift|Control|Meta|Alt)$/.test(event.key)) return;
  const el = editorOf(hit);
  const role = roleOf(el);
  const isText = takesText(el);
  const multiline = el.localName === "textarea" || isAnEditor(el);
  const commands = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
  const printable = [...event.key].length === 1 && !commands;
  const key = [event.ctrlKey && "Control", event.metaKey && "Meta", event.shiftKey && !printable && "Shift", event.key]
    .filter(Boolean)
    .join("+");
  const picks =
    event.key.startsWith("Arrow") &&
    (isText ? role === "combobox" && /Up|Down/.test(key) : el !== document.body && !isChoice(el));
  if (/Tab$/.test(key) && typing?.el === el && typing.reported) leaveField();
  else if (!isText && /^(Control|Meta)\+c$/i.test(key))
    return; // the copy is reported by itself
  else if (key === "F8") expectText(getSelection().anchorNode?.parentElement, selectedText());
  else if (isText && isAnEditingKey(key, el) && (handlesKeys(el) || hasNoTextToEdit(key, el))) pressInField(el, key);
  else if (isText && (printable || key === "Backspace" || (multiline && key === "Enter")))
    type(el, printable ? event.key : key === "Enter" ? "\n" : null);
  else if ((key === "Enter" && role === "link") || (/^(Enter| )$/.test(key) && role === "button" && !isChoice(el)))
    send(deedOn(el, "click"));
  else if (
    isChoice(el)
      ? key !== "Enter"
      : !picks && (isText ? EDITING.test(key) || MOVING.test(key) : /Tab$|^Page|^Arrow/.test(key))
  ) {
    if (isText && /Delete$|\+(Backspace|[xyz])$/i.test(key)) {
      type(el, null);
      typing.keys = null;
    }
  } else if (CONTROLS.has(role) || isText) send({ ...deedOn(el, "press"), value: key.replace(" ", "Space") });
  else send({ action: "press", value: key.replace(" ", "Space") });
});
