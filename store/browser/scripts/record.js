// What a person does with the pointer, reported to `store record`. Targets are worked out before the page reacts.

import { pointOn } from "./aim.js";
import { CONTROLS, is, isControl, isVisible, roleOf, tidy } from "./aria.js";
import { calendarAround, reportDate } from "./calendars.js";
import { FIELD } from "./calls.js";
import { hasOwnText } from "./describe.js";
import { isAnEditor } from "./entries.js";
import { reportDrag, reportSlider, sliderValues } from "./gestures.js";
import { ABSENT, afresh, faceOf, isDisabled, reachability } from "./match.js";
import { MARK } from "./settings.js";
import { targetsFor } from "./targets.js";
import { visibleLines, visibleText } from "./text.js";
import { endTyping, leaveField, typing } from "./typing.js";

const tell = console.debug; // Playwright's own bindings break on a page that has its own Map
export let pressed = null;
export const lastChoices = new WeakMap();

export function send(deed) {
  deed.calendar?.checks.forEach(send);
  if (deed.calendar) setTimeout(() => afresh(() => reportDate(deed.calendar)), 100);
  if (!/^(fill|type|click|note|copy)$/.test(deed.action) || (deed.action === "click" && deed.el !== typing?.el))
    endTyping();
  // The replacer passes over a `toJSON` that the page has given to every array.
  tell(
    MARK +
      JSON.stringify(
        { ...deed, el: undefined, hit: undefined, sliders: undefined, calendar: undefined, url: location.href },
        function (key) {
          return this[key];
        },
      ),
  );
}
export const leaveOut = (what) => send({ action: "note", value: what });
export const deedOn = (el, action) =>
  afresh(() => ({
    el,
    action,
    targets: targetsFor(el, action),
    calendar: /^(click|check|press)$/.test(action) ? calendarAround(faceOf(el) ?? el) : null,
  }));
export const on = (type, handler) =>
  addEventListener(type, (event) => afresh(() => handler(event, event.composedPath()[0])), true);

export const isChoice = (el) =>
  is(el, "select,option,input:is([type=checkbox],[type=radio],[type=file],[type=range],[type=color])");
export const takesText = (el) =>
  isAnEditor(el) ||
  is(
    el,
    "textarea,input:not([type=checkbox],[type=radio],[type=file],[type=range],[type=color],[type=submit],[type=button],[type=reset],[type=image])",
  );

// The event types that each element listens to. They are recorded here because the DOM cannot list listeners.
const listened = new WeakMap();
EventTarget.prototype.addEventListener = new Proxy(EventTarget.prototype.addEventListener, {
  apply(add, el, given) {
    if (el instanceof Node) listened.set(el, (listened.get(el) ?? new Set()).add(given[0]));
    return Reflect.apply(add, el, given);
  },
});
export function listensTo(el, ...types) {
  const keys = Object.keys(el);
  const props = el[keys.find((key) => key.startsWith("__reactProps"))] ?? {};
  if (keys.some((key) => key.startsWith("_reactListening"))) return false; // a React root hears everything
  const handlers = Object.keys(props)
    .filter((key) => props[key])
    .map((key) => key.toLowerCase());
  return types.some((type) => el[`on${type}`] || listened.get(el)?.has(type) || handlers.includes(`on${type}`));
}

export function editorOf(el) {
  while (el.isContentEditable && el.parentElement?.isContentEditable) el = el.parentElement;
  return el;
}

// The element that a pointer event is meant for: the control under the pointer, or else the text there, or else the
// nearest clickable box.
function subject(event) {
  const path = event.composedPath().filter((node) => node.nodeType === Node.ELEMENT_NODE && !is(node, "html,body"));
  if (path[0]?.isContentEditable) return editorOf(path[0]);
  if (path.some((el) => el.editContext)) return path.find((el) => el.editContext);
  const control = path.find((el) => CONTROLS.has(roleOf(el)) || (el.localName === "label" && el.control));
  const clickable = path.find((el) => isControl(el, roleOf(el)) || listensTo(el, "click", "mousedown", "pointerdown"));
  const isSmall = (el) => el && visibleText(el).length <= 100;
  if (control?.localName === "label")
    return isChoice(control.control) || isVisible(control.control) ? control.control : control;
  const holdsOptions =
    control &&
    /^(listbox|combobox)$/.test(roleOf(control)) &&
    !is(control, FIELD) &&
    hasOwnText(path[0]) &&
    !isSmall(control);
  if (control && !holdsOptions) return control;
  const box = [hasOwnText(path[0] ?? document) && path[0], clickable, path[0]].find(isSmall) ?? clickable;
  return box ? (frameOf(box) ?? box) : null;
}

// Returns the one combobox field inside the box, or null. In a custom dropdown, it is that field which has the name.
function frameOf(box) {
  const [field, ...more] = box.querySelectorAll("input[role=combobox]");
  return field && !more.length && pointOn(field).point ? field : null;
}

export function expectText(el, text) {
  if (!text) return;
  send({ action: "expect", value: text.slice(0, 200).toWellFormed() });
  const look = { outline: "3px solid #0a6b36" };
  el?.animate([look, look], { duration: 800 });
}

// Alt+click points at text, and must not reach the page.
for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click"]) {
  on(type, (event, el) => {
    if (!event.isTrusted || !event.altKey) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    if (type === "click" && subject(event)) send(deedOn(subject(event), "point"));
    if (type === "click") expectText(el, visibleLines(el).map(tidy).find(Boolean));
  });
}

on("pointerdown", (event, hit) => {
  if (!event.isTrusted) return;
  const el = subject(event);
  const action = ["click", null, "right_click"][event.button];
  const counts = el && action && !isChoice(el) && !isDisabled(el);
  pressed = counts ? { ...deedOn(el, action), hit, x: event.screenX, y: event.screenY, sliders: sliderValues() } : null;
  if (pressed) Object.assign(pressed, { left: el.getBoundingClientRect().left, top: el.getBoundingClientRect().top });
  if (!action) leaveOut("a click with the middle button");
  else if (!el && typing?.reported) leaveField();
  else if (!el && !is(hit, "html,body")) leaveOut("a click on a large area that has no name");
  else if (pressed && hit.localName === "canvas") leaveOut("where on a canvas a click fell");
  else if (pressed && (event.ctrlKey || event.metaKey || event.shiftKey))
    leaveOut("a key that was held during a click");
  if (pressed && action === "right_click") send(pressed);
});
on("pointerup", (event) => {
  if (!event.isTrusted || pressed?.action !== "click") return;
  const press = pressed;
  const under = subject(event);
  const hasMoved = Math.hypot(event.screenX - press.x, event.screenY - press.y) >= 8;
  if (reportSlider(press, false)) return;
  if (!hasMoved || (under === press.el && CONTROLS.has(roleOf(under)) && !takesText(under) && !hasBeenCarried(press)))
    return clicked(press);
  if (
    under &&
    under !== press.el &&
    /^(menuitem|option)/.test(roleOf(under)) &&
    is(press.el, "[aria-haspopup],[aria-expanded]")
  ) {
    send(press); // pressed on a menu's button, and let go on its item
    send(deedOn(under, "click"));
  } else if (press.hit.localName === "canvas") leaveOut("drawing");
  else if (!takesText(press.el) && (getSelection().isCollapsed || hasBeenCarried(press))) reportDrag(press, event);
});

function hasBeenCarried({ el, left, top }) {
  const box = el.getBoundingClientRect();
  return Math.hypot(box.left - left, box.top - top) > 30;
}

function clicked(press) {
  send(press);
  setTimeout(() => afresh(() => reportSlider(press, true)), 100);
}
on(
  "dblclick",
  (event) =>
    event.isTrusted &&
    pressed &&
    !takesText(pressed.el) &&
    send({ ...pressed, action: "double_click", calendar: null }),
);

function choose(list) {
  const now = [...list.selectedOptions];
  const before = lastChoices.get(list) ?? [...list.options].filter((each) => each.defaultSelected);
  lastChoices.set(list, now);
  if (now.length === 1 || !list.multiple) return send({ ...deedOn(list, "select"), value: tidy(now[0]?.label ?? "") });
  for (const option of list.options) {
    if (now.includes(option) !== before.includes(option)) send(deedOn(option, option.selected ? "check" : "uncheck"));
  }
}

on("input", (event, el) => {
  if (!isChoice(el)) return;
  if (el.type === "file") {
    send(deedOn(el, "upload"));
    if (el.files.length > 1) leaveOut("every file of an upload but the first");
  } else if (reachability(el) === ABSENT) return;
  else if (el.localName === "select") choose(el);
  else if (/^(range|color)$/.test(el.type)) send({ ...deedOn(el, "fill"), value: el.value });
  else if (event.isTrusted) send(deedOn(el, el.checked ? "check" : "uncheck"));
});

// Wrap the browser's dialogs, since only the page learns how a person answered one.
for (const kind of ["alert", "confirm", "prompt"]) {
  const ask = globalThis[kind];
  globalThis[kind] = (...given) => {
    const answer = ask(...given);
    send({
      action: answer === false || answer === null ? "dismiss" : "accept",
      value: kind === "prompt" ? answer : null,
    });
    return answer;
  };
}
