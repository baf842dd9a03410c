// What steps have typed and the page has yet to send, and timers that will send it.

const hasPendingTimer = () => !dispatchEvent(new Event("program-store pending", { cancelable: true }));
const leavesThePage = (el) => /^(?!#|javascript:)./i.test(attribute(closest(el, "a[href]") ?? el, "href"));

// The fields that were filled in since the last click or key, with their targets.
const entered = new Map();
const isEmpty = (el) => !(el.isContentEditable ? el.textContent : el.value);

// A field that empties itself as it takes a value, or as it is left, has used that value.
for (const type of ["input", "keyup", "focusout"]) {
  addEventListener(type, (event) => {
    const [el] = event.composedPath();
    if (!entered.has(el) || (type === "focusout" && isEmpty(el))) return;
    setTimeout(() => isEmpty(el) && entered.delete(el));
  }, true);
}

// The name of a field that the page has emptied behind a step's back, as a late script does.
function wipedField() {
  for (const [el, target] of entered) {
    const { found } = el.isConnected ? { found: [el] } : match(target, "fill");
    if (found.length === 1 && isEmpty(found[0])) return nameFor(found[0]) || "a field";
  }
  return null;
}

function noteEntry(el, { action, target, keeps_value }) {
  if (keeps_value) entered.set(el, target);
  else if (action === "fill" || action === "type") entered.delete(el);
  else if (action !== "hover" && action !== "select") entered.clear();
}
