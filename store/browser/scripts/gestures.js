// For the recorder: gestures whose outcome a plain click or a fixed text would not repeat.

import { ancestors, attribute, is, roleOf, tidy } from "./aria.js";
import { hasOwnText, selectorOf } from "./describe.js";
import { nameFor, testIdOf, valueOf } from "./match.js";
import { deedOn, leaveOut, on, pressed, send, takesText } from "./record.js";
import { targetsFor } from "./targets.js";

// ---- Sliders. However one was moved, the step sets the value that it ended with.

export const sliderValues = () =>
  new Map([...document.querySelectorAll("[role=slider]:not(input)")].map((el) => [el, attribute(el, "aria-valuenow")]));

// Records a slider's new value if it has moved since the press, and returns whether it did. `clicked` is true if the
// press was already recorded as a click.
export function reportSlider(press, clicked) {
  const [slider, value] =
    [...sliderValues()].find(([el, now]) => press.sliders.has(el) && press.sliders.get(el) !== now) ?? [];
  const isOnIt =
    slider &&
    [slider, ...ancestors(slider)].slice(0, 4).some((at) => at.contains(press.hit)) &&
    roleOf(press.el) !== "button";
  if (isOnIt) send({ ...deedOn(slider, "fill"), value, replaces_click: clicked });
  return isOnIt;
}

// ---- Dragging

// The nearest thing around the point that has a name, and that did not come along with the pointer.
function dropTarget(x, y, dragged) {
  const [hit] = document
    .elementsFromPoint(x, y)
    .filter((el) => !dragged.contains(el) && getComputedStyle(el).position !== "fixed");
  const around = hit ? [hit, ...ancestors(hit)].filter((el) => !is(el, "html,body")) : [];
  const named = around.find(
    (el) =>
      !el.contains(dragged) &&
      (hasOwnText(el) || (nameFor(el) && roleOf(el) !== "generic") || testIdOf(el) || selectorOf(el)),
  );
  return named ?? around.find((el) => !el.contains(dragged)) ?? null;
}

export function reportDrag(press, event) {
  const to = dropTarget(event.clientX, event.clientY, press.el);
  if (to) send({ action: "drag", targets: press.targets, to: targetsFor(to, "hover")[0] });
  else leaveOut("dragging to a place that has no name");
}

on("drop", (event) => event.isTrusted && pressed && reportDrag(pressed, event));

// ---- Copying. Text that was copied from the page is copied again on each run, and not stored.

if (globalThis.Clipboard) {
  Clipboard.prototype.writeText = new Proxy(Clipboard.prototype.writeText, {
    apply(write, clipboard, [text]) {
      send({ action: "copy", value: String(text) });
      return write.call(clipboard, text);
    },
  });
}
on("copy", (_event, hit) => {
  const text = getSelection().toString();
  const anchor = takesText(hit) ? hit : getSelection().anchorNode?.parentElement;
  const byAScript =
    globalThis.navigator.userActivation.isActive && Date.now() - copyKeyAt > 500 && pressed?.action === "click";
  const whole = anchor && [anchor, ...ancestors(anchor)].slice(0, 3).find((el) => tidy(valueOf(el)) === tidy(text));
  if (!text) return;
  if (byAScript) send({ action: "copy", value: text });
  else if (whole)
    send({
      action: "copy",
      value: text,
      targets: targetsFor(whole, "read").filter((each) => !each.text && each.name !== tidy(text)),
    });
  else send({ action: "copy", value: text, is_partial: true });
});
let copyKeyAt = 0;
on("keydown", (event) => {
  if ((event.ctrlKey || event.metaKey) && /^c$/i.test(event.key)) copyKeyAt = Date.now();
});
