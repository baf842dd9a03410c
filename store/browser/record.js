// What a person does, reported to `store record`. Targets are worked out before the page reacts.

const wasSensitive = new WeakMap(); // "Show password" turns the field into a plain one
let pressed = null, typing = null;

const send = (event) => void globalThis.programStoreRecord(JSON.stringify(event));
const isChoice = (el) => is(el, "select,option,input:is([type=checkbox],[type=radio],[type=file])");
const takesText = (el) => el.isContentEditable ||
  is(el, "textarea,input:not([type=checkbox],[type=radio],[type=file],[type=submit],[type=button],[type=reset],[type=image])");

function cssPath(el) {
  const parent = parentOf(el), own = selectorOf(el);
  if (own && select(own).length === 1) return own;
  if (!parent) return el.localName;
  const host = el.parentNode.host, place = [...(el.parentNode.childNodes)].filter((node) => node.localName === el.localName).indexOf(el) + 1;
  return `${cssPath(host ?? el.parentElement)}${host ? " >> " : " > "}${CSS.escape(el.localName)}:nth-of-type(${place})`;
}

// Every target that matches this element alone in this frame, the plainest first.
calls.targets = ({ el, action }) => {
  const { role, name, containers, test_id, selector, written_href } = describe(el);
  const named = name && !name.endsWith("…") ? { role, name } : { role };
  const extras = [
    ...(named.name || takesText(el) || isChoice(el) ? [named.name && {}, ...containers.map((within) => ({ within }))] : []),
    test_id && { test_id }, written_href && !/[?#]/.test(written_href) && { href: written_href }, selector && { selector },
  ];
  const alone = (target) => {
    const { found } = match(target, action);
    return found.length === 1 && found[0] === el;
  };
  const targets = extras.filter(Boolean).map((extra) => ({ ...named, ...extra })).filter(alone);
  return [...targets, { ...named, selector: cssPath(el) }];
};

const aim = (el, action) => ({ action, targets: call("targets", { el, action }) });

function subject(event) {
  const path = event.composedPath().filter((node) => node.nodeType === Node.ELEMENT_NODE);
  const label = path.find((el) => el.localName === "label" && el.control && isVisible(el.control));
  const control = path.find((el) => CONTROLS.has(roleOf(el))) ?? label?.control ?? path.find((el) => isControl(el, roleOf(el)));
  return control ?? (path[0] && !path[0].firstElementChild && path[0] !== document.body ? path[0] : null);
}

function expectText(el, text) {
  if (!text) return;
  send({ action: "expect", value: text.slice(0, 200).toWellFormed() });
  const look = { outline: "3px solid #0a6b36" };
  el?.animate([look, look], { duration: 800 });
}

const on = (type, handler) => addEventListener(type, (event) => handler(event, event.composedPath()[0]), true);

// Alt+click points at text, and must not reach the page.
for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click"]) {
  on(type, (event, el) => {
    if (!event.isTrusted || !event.altKey) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    if (type === "click") expectText(el, tidy((el.innerText ?? "").trim().split("\n")[0]));
  });
}

on("pointerdown", (event) => {
  const el = event.isTrusted && subject(event);
  const action = ["click", null, "right_click"][event.button];
  pressed = el && action && !isChoice(el) && !isDisabled(el) ? { ...aim(el, action), x: event.screenX, y: event.screenY } : null;
  if (pressed && action === "right_click") send(pressed);
});
on("pointerup", (event) => {
  const still = pressed && Math.hypot(event.screenX - pressed.x, event.screenY - pressed.y) < 8;
  if (event.isTrusted && still && pressed.action === "click") send(pressed);
});
on("dblclick", (event) => event.isTrusted && pressed && !takesText(subject(event) ?? document.body) && send({ ...pressed, action: "double_click" }));

on("focusin", (event, el) => {
  if (el.nodeType !== Node.ELEMENT_NODE || !takesText(el)) return;
  if (sensitivity(el)) wasSensitive.set(el, sensitivity(el));
  typing = { el, ...aim(el, "fill") };
});
on("input", (event, el) => {
  if (!takesText(el) || !(event.isTrusted || typing?.el === el)) return;
  const { targets } = typing?.el === el ? typing : aim(el, "fill");
  const value = (el.isContentEditable ? el.innerText : el.value).toWellFormed();
  send({ action: "fill", targets, value, sensitive: wasSensitive.get(el) ?? sensitivity(el) });
});
on("input", (event, el) => {
  if (!isChoice(el) || (!isVisible(el) && el.type !== "file")) return;
  if (el.type === "file") send({ ...aim(el, "upload"), value: el.files[0]?.name ?? "" });
  else if (el.localName === "select") send({ ...aim(el, "select"), value: tidy(el.selectedOptions[0]?.label ?? "") });
  else if (event.isTrusted) send(aim(el, el.checked ? "check" : "uncheck"));
});

on("keydown", (event, el) => {
  if (!event.isTrusted || event.isComposing) return;
  const key = [event.ctrlKey && "Control", event.metaKey && "Meta", event.shiftKey && "Shift", event.key].filter(Boolean).join("+");
  const role = roleOf(el), multiline = el.localName === "textarea" || el.isContentEditable;
  if (key === "F8") expectText(getSelection().anchorNode?.parentElement, tidy(getSelection().toString()));
  else if ((key === "Enter" && role === "link") || (/^(Enter| )$/.test(key) && role === "button" && !isChoice(el))) send(aim(el, "click"));
  else if (isChoice(el) && event.key !== "Enter") return;
  else if (multiline ? /^(Escape|(Control|Meta)\+Enter)$/.test(key) : /^(Enter|Escape|ArrowUp|ArrowDown)$/.test(event.key)) {
    if (takesText(el) && event.key.startsWith("Arrow") && role !== "combobox") return;
    if (CONTROLS.has(role)) send({ ...aim(el, "press"), value: key });
    else if (!event.key.startsWith("Arrow")) send({ action: "press", value: key });
  }
});

// Only the page learns how a person answered a dialog.
for (const kind of ["alert", "confirm", "prompt"]) {
  const ask = globalThis[kind];
  globalThis[kind] = (...given) => {
    const answer = ask(...given);
    send({ action: answer === false || answer === null ? "dismiss" : "accept", value: kind === "prompt" ? answer : null });
    return answer;
  };
}
