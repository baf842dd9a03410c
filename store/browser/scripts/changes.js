// When the page changed, and how. Times are those of Date.now().

import { ancestors, attribute, isVisible } from "./aria.js";
import { isIn } from "./match.js";

const BUSY = "[aria-busy=true],progress:not([value]),[role=progressbar]:not([aria-valuenow])";
export const changes = {
  count: 0,
  lastContent: Date.now(),
  lastRemoval: 0,
  born: new WeakMap(),
  madeBusy: new WeakMap(),
};

export function noteChanges(records) {
  const now = Date.now();
  changes.count += records.length;
  for (const { type, target, attributeName, addedNodes, removedNodes } of records) {
    for (const node of addedNodes) changes.born.set(node, now);
    if (type === "characterData") changes.born.set(target, now);
    if (attributeName === "aria-busy") changes.madeBusy.set(target, now);
    if (removedNodes.length || type === "characterData" || attributeName === "hidden") changes.lastRemoval = now;
    if (type === "childList" || /^(hidden|disabled|aria-label)$/.test(attributeName)) changes.lastContent = now;
  }
}
export const watcher = new MutationObserver(noteChanges);
watcher.observe(document, { childList: true, subtree: true, attributes: true, characterData: true });

// Whether the document is still being parsed. One that a script writes and never closes stays "loading" for ever, so it
// counts only while it keeps changing.
export const isParsing = () =>
  document.readyState === "loading" &&
  (/^http/.test(performance.getEntriesByType("navigation")[0]?.name) || Date.now() - changes.lastContent < 200);

export const cameSince = (el, time) =>
  performance.timeOrigin > time || [el, ...ancestors(el)].some((at) => changes.born.get(at) >= time);
export const busyParts = () => [...document.querySelectorAll(BUSY)].filter(isVisible);

// The facts from which the driver decides whether the action at `time` is still replacing the view that `el` is in.
export function viewOf(el, time) {
  const old = !cameSince(el, time);
  const busy = busyParts().filter((part) => changes.madeBusy.get(part) >= time || cameSince(part, time));
  return {
    old,
    replaced: changes.lastRemoval >= time,
    busy: busy.some((part) => (attribute(part, "aria-busy") === "true" ? isIn(el, new Set([part])) : old)),
  };
}
