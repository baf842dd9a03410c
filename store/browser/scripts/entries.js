// What steps have typed and the page has yet to send, and timers that will send it.

const hasPendingTimer = () => !dispatchEvent(new Event("program-store pending", { cancelable: true }));
const leavesThePage = (el) => /^(?!#|javascript:)./i.test(attribute(closest(el, "a[href]") ?? el, "href"));

// The fields that steps have filled in. Each must hold its value whenever a later step may write.
const entered = new Map();
const MAY_WRITE = words("click double_click right_click check uncheck download press select upload drag");
const FORMS = { date: "YYYY-MM-DD", month: "YYYY-MM", week: "YYYY-Www", time: "HH:MM", "datetime-local": "YYYY-MM-DDTHH:MM", color: "#rrggbb" };
const heldBy = (el) => (el.isContentEditable ? el.innerText : el.value ?? "");
const isEmpty = (el) => !(el.isContentEditable ? el.textContent : el.value);

// An editor takes its keys in a field that nobody sees, and keeps the text elsewhere.
function isOnlyForKeys(el) {
  const { width, height } = el.getBoundingClientRect();
  return width < 4 || height < 4 || !el.checkVisibility({ opacityProperty: true });
}

// All that the field's widget shows: its tags, or the other boxes of a code.
function shownAround(el) {
  const widget = [el, ...ancestors(el)].slice(0, 5).at(-1);
  const others = [...widget.querySelectorAll("input:not([type=hidden])")].map((each) => each.value);
  return essence(`${widget.textContent}${others.join("")}`);
}

const timesIn = (text, part) => text.split(part).length - 1;

function holdsItsValue(el, { given, before, around, is_typed }) {
  const held = heldBy(el), isAPhone = el.type === "tel";
  if ([given, before + given].some((each) => isTheSameValue(each, held, { isAPhone }))) return true;
  const digits = (text) => [...text.replace(/\D/g, "")].sort().join("").replace(/^0+/, "");
  if (is_typed && el.type in FORMS) return !!held && (el.type !== "date" || digits(held) === digits(given));
  const completes = is(el, "[role=combobox],[aria-autocomplete],[list]") || inside(el, "[role=combobox]") || el.selectionEnd > el.selectionStart;
  if ((completes || el.isContentEditable || (is_typed && before)) && given && essence(held).includes(essence(given))) return true;
  const [now, parts] = [shownAround(el), given.split(/[,;\n]/).map(essence).filter(Boolean)];
  const hasPassedItOn = isEmpty(el) || el.maxLength === 1 || parts.length > 1;
  return hasPassedItOn && parts.length > 0 && parts.every((part) => timesIn(now, part) > timesIn(around, part));
}

// The field of an entry, if it is still there and does not hold its value.
function unfaithful(node, entry) {
  const { found } = node.isConnected ? { found: [node] } : match(entry.target, "fill");
  const [el] = found;
  if (found.length !== 1 || entry.is_only_for_keys || !isVisible(el) || (entry.is_sent && isEmpty(el))) return null;
  return holdsItsValue(el, entry) ? null : el;
}

function formOf(el) {
  const limits = [
    el.type in FORMS && `the form ${FORMS[el.type]}`, el.type === "number" && "a number such as 1234.5",
    el.maxLength > 0 && `${el.maxLength} characters at most`, el.pattern && `the pattern ${el.pattern}`,
    el.placeholder && el.placeholder !== nameFor(el) && `something like "${el.placeholder}"`,
  ];
  return limits.filter(Boolean).join(", and ").toWellFormed();
}

// The fields are those of `LostValue`.
const lostBy = (el, { given }) => ({
  field: nameFor(el) || labelBeside(el) || selectorOf(el), given, form: formOf(el), held: heldBy(el).toWellFormed(), is_secret: !!sensitivity(el),
});

function lostValue(entries = [...entered]) {
  for (const [node, entry] of entries) {
    const el = unfaithful(node, entry);
    if (el) return lostBy(el, entry);
  }
  return null;
}

// The value that this action could send wrongly, if there is one. What the last click or key did to
// a field is the task's own doing, as when it picked a suggestion.
function beforeAnAction({ action, sent_a_write }) {
  for (const [node, entry] of entered) {
    entry.is_sent ||= sent_a_write;
    if (entry.may_have_changed && unfaithful(node, entry)) entered.delete(node);
    entry.may_have_changed = false;
  }
  return MAY_WRITE.has(action) ? lostValue() : null;
}

function noteEntry(el, { action, target, given, key }) {
  const enters = action === "fill" || action === "type";
  if (enters) entered.delete(el);
  if (enters && given !== null && (is(el, "input,textarea") || el.isContentEditable)) {
    const is_typed = action === "type";
    entered.set(el, { target, given, is_typed, before: is_typed ? heldBy(el) : "", around: shownAround(el), is_only_for_keys: isOnlyForKeys(el) });
  } else if (MAY_WRITE.has(action) && action !== "select" && key !== "Tab") {
    for (const entry of entered.values()) entry.may_have_changed = true;
  }
}

// A click takes the focus from the last field, and a picker may put its own value in just then.
let justLeft = [];
for (const type of ["change", "blur"]) {
  addEventListener(type, (event) => {
    const [el] = event.composedPath(), entry = entered.get(el);
    if (entry && !afresh(() => unfaithful(el, entry))) justLeft = [[el, entry]];
  }, true);
}

// A suggestion that is clicked is there to replace what was typed.
function valueLostOnLeaving(clicked) {
  const floats = (at) => getComputedStyle(at).position === "absolute" && !at.contains(justLeft[0]?.[0]);
  const isASuggestion = inside(clicked, "[role=option],[role=listbox],[role=gridcell]") || [...ancestors(clicked)].some(floats);
  return isASuggestion ? null : lostValue(justLeft);
}
