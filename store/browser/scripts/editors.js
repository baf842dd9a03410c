// Editors that take their text through an EditContext, which Playwright's `fill` does not know.

import { aimed } from "./aim.js";
import { entered, isOnlyForKeys, lostBy } from "./entries.js";
import { valueOf } from "./match.js";
import { isTheSameValue } from "./values.js";

// Selects all of the editor's text, or puts the caret at its end. Keys such as End may not work in such an editor.
export function selectInEditor({ whole }) {
  const context = aimed.el.editContext;
  const end = context.text.length;
  context.updateSelection(whole ? 0 : end, end);
}

// Sends a copy or paste event, and returns whether the editor handled it. The system's clipboard is not touched.
function offerClipboard(el, type, clipboardData) {
  return !el.dispatchEvent(
    new ClipboardEvent(type, { clipboardData, bubbles: true, cancelable: true, composed: true }),
  );
}

// Fills an editor by pasting, because a code editor would indent typed text and close its brackets.
export function pasteIntoEditor({ text }) {
  const data = new DataTransfer();
  data.setData("text/plain", text);
  return offerClipboard(aimed.el, "paste", data);
}

// Returns the element's whole value. Some editors keep only the caret's line in their EditContext, so there this
// selects all and asks for a copy. That leaves the caret at the end.
export function wholeValueOf(el) {
  if (!el.editContext || !isOnlyForKeys(el)) return valueOf(el);
  const press = (key, keyCode, more) =>
    el.dispatchEvent(new KeyboardEvent("keydown", { key, keyCode, bubbles: true, cancelable: true, ...more }));
  const [focused, data] = [document.activeElement, new DataTransfer()];
  el.focus({ preventScroll: true });
  press("a", 65, navigator.platform.startsWith("Mac") ? { metaKey: true } : { ctrlKey: true });
  const isCopied = offerClipboard(el, "copy", data);
  press("ArrowRight", 39);
  /** @type {HTMLElement} */ (focused)?.focus({ preventScroll: true });
  const copy = data.getData("text/plain").replaceAll("\r\n", "\n").toWellFormed();
  if (!isCopied) return valueOf(el);
  return copy === "\n" ? "" : copy; // with nothing to select, an editor copies its empty line
}

// Returns the lost value if the editor does not hold what it was given. Reading an editor moves its caret, so this is
// checked only once, right after filling.
export function lostByEditor() {
  const { el } = aimed;
  const entry = entered.get(el);
  if (!entry?.is_only_for_keys) return null;
  const held = wholeValueOf(el);
  return isTheSameValue(entry.given, held, el) ? null : { ...lostBy(el, entry), held };
}
