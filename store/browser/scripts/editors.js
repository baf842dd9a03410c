// Editors that take their text through an EditContext, which Playwright's `fill` does not know.

import { aimed } from "./aim.js";
import { entered, isOnlyForKeys, lostBy } from "./entries.js";
import { valueOf } from "./match.js";
import { isTheSameValue } from "./values.js";

// The browser leaves the selection to the page, which may not handle keys such as End.
export function selectInEditor({ whole }) {
  const context = aimed.el.editContext;
  const end = context.text.length;
  context.updateSelection(whole ? 0 : end, end);
}

// Whether the editor took the event. The system's clipboard is not touched.
function offerClipboard(el, type, clipboardData) {
  return !el.dispatchEvent(
    new ClipboardEvent(type, { clipboardData, bubbles: true, cancelable: true, composed: true }),
  );
}

// A code editor indents what is typed and closes its brackets, but takes a paste as it is.
export function pasteIntoEditor({ text }) {
  const data = new DataTransfer();
  data.setData("text/plain", text);
  return offerClipboard(aimed.el, "paste", data);
}

// An editor that draws its text elsewhere keeps only the caret's line in its EditContext. So this
// selects all, as a person would, and asks for a copy. The caret is then at the end.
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

// Reading it moves its caret, so such an editor is checked once, as soon as it has been filled.
export function lostByEditor() {
  const { el } = aimed;
  const entry = entered.get(el);
  if (!entry?.is_only_for_keys) return null;
  const held = wholeValueOf(el);
  return isTheSameValue(entry.given, held, el) ? null : { ...lostBy(el, entry), held };
}
