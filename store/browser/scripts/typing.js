// What a person types. A plain field is filled with its last value. One that takes keys itself gets the keys.

const wasSensitive = new WeakMap(); // "Show password" turns the field into a plain one
let typing = null;

const textIn = (el) => (el.isContentEditable ? el.innerText.replace(/\n$/, "") : el.value).toWellFormed();

// `keys` is what was typed at the field's end, or null once the person has edited it in another way.
function typingIn(el) {
  if (sensitivity(el)) wasSensitive.set(el, sensitivity(el));
  if (typing?.el !== el) {
    const hears = listensTo(el, "keydown", "beforeinput") || [el, ...ancestors(el), document].some((at) => listensTo(at, "keyup", "keypress"));
    typing = { ...deedOn(el, "fill"), start: textIn(el), keys: "", cleared: false, needsKeys: hears };
  }
  return typing;
}

// The steps are checked against the field's text as it is now, whatever the gesture was.
function report(field) {
  const { el, targets, keys, start, pasted } = field, text = textIn(el), sensitive = wasSensitive.get(el) ?? "";
  const letters = (each) => each.replace(/[^\p{L}\p{N}]/gu, "").toLowerCase(); // a mask adds signs of its own
  const givesItsText = (before) => letters(before + keys) === letters(text);
  const cleared = field.cleared || (!!keys && !givesItsText(start) && givesItsText(""));
  const isPlain = text === (cleared ? "" : start) + keys;
  const keysExplainIt = givesItsText(cleared ? "" : start) || field.handlesKeys || el.isContentEditable;
  const isRewritten = !!keys && !isPlain && !sensitive && !el.isContentEditable && !isTheSameValue(keys, text);
  const became = isRewritten ? text : "";
  if (keys && keysExplainIt && (field.needsKeys || !isPlain)) send({ action: "type", targets, value: keys, cleared, sensitive, became });
  else if (text !== start || field.reported) send({ action: "fill", targets, value: text, sensitive, pasted: pasted === text ? text : "", cleared: !!start });
  if (keys === null && field.handlesKeys) leaveOut("how the text of a field that takes keys itself was edited. Check its value");
  field.reported ||= !!keys || text !== start;
}

// Many a field saves itself when it is left.
const leaveField = () => send({ action: "leave", targets: typing.targets });

function selectionIn(el) {
  if (!el.isContentEditable) {
    const { selectionStart: from, selectionEnd: to, value } = el;
    // A number or an address does not tell its selection, but the document does.
    if (from === null) return { whole: !!value && getSelection().toString() === value, atEnd: !getSelection().toString() };
    return { whole: !!value && from === 0 && to === value.length, atEnd: !/[\p{L}\p{N}]/u.test(value.slice(from)) };
  }
  const selection = getSelection(), rest = document.createRange();
  rest.selectNodeContents(el);
  if (selection.rangeCount && el.contains(selection.focusNode)) rest.setStart(selection.focusNode, selection.focusOffset);
  const whole = !!textIn(el).trim() && tidy(selection.toString()) === tidy(textIn(el));
  return { whole, atEnd: selection.isCollapsed && !rest.toString().trim() };
}

// `text` is what a key adds, or null for Backspace.
function type(el, text) {
  const field = typingIn(el), { whole, atEnd } = selectionIn(el);
  if (whole) Object.assign(field, { keys: text ?? "", cleared: !!field.start.trim() });
  else if (field.keys === null || !(atEnd || field.handlesKeys) || (text === null && !field.keys)) field.keys = null;
  else field.keys = text === null ? [...field.keys].slice(0, -1).join("") : field.keys + text;
  field.awaited = true;
  // The page has had its turn by then. If it let no input through, it writes the field itself.
  pending = () => {
    pending = null;
    if (field.awaited) Object.assign(field, { needsKeys: true, handlesKeys: true, awaited: false });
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
on("focusin", (event, hit) => hit.nodeType === Node.ELEMENT_NODE && takesText(hit) && typingIn(editorOf(hit)));
on("paste", (event, hit) => {
  const el = editorOf(hit), text = event.clipboardData.getData("text/plain");
  if (el.isContentEditable && text) type(el, text); // an editor takes a paste itself
  else if (takesText(el)) typingIn(el).pasted = text;
});

const EDITING = /^(Control|Meta)\+(Shift\+)?([acvxyz]|Arrow\w+|Home|End|Backspace|Delete)$/i;
const MOVING = /^(Shift\+)?(Tab|Arrow\w+|Home|End|Page\w+|Delete|Backspace|Shift|Control|Alt|Meta|CapsLock|AltGraph|Dead|Process|Unidentified)$/;

on("keydown", (event, hit) => {
  if (!event.isTrusted || event.isComposing || /^(Shift|Control|Meta|Alt)$/.test(event.key)) return;
  const el = editorOf(hit), role = roleOf(el), isText = takesText(el), multiline = el.localName === "textarea" || el.isContentEditable;
  const commands = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph"), printable = [...event.key].length === 1 && !commands;
  const key = [event.ctrlKey && "Control", event.metaKey && "Meta", event.shiftKey && !printable && "Shift", event.key].filter(Boolean).join("+");
  const picks = event.key.startsWith("Arrow") && (isText ? role === "combobox" && /Up|Down/.test(key) : el !== document.body && !isChoice(el));
  if (/Tab$/.test(key) && typing?.el === el && typing.reported) leaveField();
  else if (!isText && /^(Control|Meta)\+c$/i.test(key)) return; // the copy is reported by itself
  else if (key === "F8") expectText(getSelection().anchorNode?.parentElement, tidy(getSelection().toString()));
  else if (isText && (printable || key === "Backspace" || (multiline && key === "Enter"))) type(el, printable ? event.key : key === "Enter" ? "\n" : null);
  else if ((key === "Enter" && role === "link") || (/^(Enter| )$/.test(key) && role === "button" && !isChoice(el))) send(deedOn(el, "click"));
  else if (isChoice(el) ? key !== "Enter" : !picks && (isText ? EDITING.test(key) || MOVING.test(key) : /Tab$|^Page|^Arrow/.test(key))) {
    if (isText && /Delete$|\+(Backspace|[xyz])$/i.test(key)) type(el, null), (typing.keys = null);
  } else if (CONTROLS.has(role) || isText) send({ ...deedOn(el, "press"), value: key.replace(" ", "Space") });
  else send({ action: "press", value: key.replace(" ", "Space") });
});
