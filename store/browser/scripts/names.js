// Accessible names, after accname 1.2. Playwright computes them too, but only to match a locator,
// and a fingerprint needs them as data. Tests compare the two.

import { attribute, childrenOf, closest, cut, is, isRendered, roleOf, sensitivity, tidy, words } from "./aria.js";
import { memo } from "./match.js";

const NAMED_BY_CONTENT = words(
  "button cell checkbox columnheader gridcell heading link menuitem menuitemcheckbox " +
    "menuitemradio option radio row rowheader switch tab tooltip treeitem",
);
const CAPTION_TAG = { fieldset: "legend", figure: "figcaption", table: "caption", svg: "title" };
export const NO_TEXT = words("script style noscript template");
const LABELLED = words("input textarea select button output meter progress");

// An element without a role has no accessible name, so a person knows it by its text.
export function nameOf(el, role) {
  const walk = () => ({ seen: new Set(), top: el, content: NAMED_BY_CONTENT.has(role) });
  const name = tidy(alternative(el, walk()));
  return cut(name || role !== "generic" || el.isContentEditable ? name : tidy(contentOf(el, walk())), 500);
}

// `walk.hidden` is set under a label that is hidden itself: then its hidden parts count too.
function alternative(el, walk) {
  if (walk.seen.has(el) || NO_TEXT.has(el.localName)) return "";
  const inner = el !== walk.top;
  if (inner && !walk.hidden) {
    if (attribute(el, "aria-hidden") === "true" || getComputedStyle(el).display === "none") return "";
    if (!isRendered(el))
      return childrenOf(el)
        .map((child) => alternative(child, walk))
        .join(" ");
  }
  const labels = walk.referenced ? [] : byIds(el, "aria-labelledby");
  const labelled = referenced(labels, { ...walk, referenced: true });
  if (labelled.trim()) return labelled;
  walk.seen.add(el);
  const value = inner ? embeddedValue(el, walk) : null;
  if (value !== null) return value;
  const label = attribute(el, "aria-label");
  if (label.trim() && el.localName !== "slot") return label;
  const presentational = /^(none|presentation)$/.test(attribute(el, "role")) && el.tabIndex < 0;
  const native = presentational ? null : nativeName(el, walk);
  if (native !== null) return native;
  const content = inner || walk.content || el.localName === "summary" ? contentOf(el, walk) : "";
  return content.trim() || presentational ? content : attribute(el, "title") || (inner ? content : "");
}

export const byIds = (el, name) =>
  attribute(el, name)
    .split(/\s+/)
    .map((id) => id && el.getRootNode().getElementById(id))
    .filter(Boolean);

function referenced(labels, walk) {
  const hidden = (label) => !isRendered(label) || !!closest(label, "[aria-hidden=true]");
  return labels
    .map((label) => alternative(label, { ...walk, content: true, hidden: hidden(label) }))
    .filter(Boolean)
    .join(" ");
}

// What a widget adds to the name of an element around it: its value, or "" for a submenu or a tree's branch.
function embeddedValue(el, walk) {
  const role = roleOf(el);
  const isField = el.localName === "input" || el.localName === "textarea";
  const branch = role === "group" && !walk.referenced && roleOf(walk.top) === "treeitem";
  if (sensitivity(el) || branch || role === "menu" || role === "tree") return "";
  if (role === "slider" || role === "spinbutton") {
    return attribute(el, "aria-valuetext") || attribute(el, "aria-valuenow") || (isField ? el.value : "");
  }
  if (el.localName === "select") return [...el.selectedOptions].map((option) => option.label).join(" ");
  if (/^(textbox|searchbox|combobox|listbox)$/.test(role)) {
    if (isField) return el.value;
    const parts = [el, ...byIds(el, "aria-owns")];
    const chosen = parts.flatMap((part) => [...part.querySelectorAll("[role=option][aria-selected=true]")]);
    return chosen.length || role === "listbox"
      ? chosen.map((each) => alternative(each, walk)).join(" ")
      : contentOf(el, walk);
  }
  return null;
}

// `el.labels` searches the whole page for each control; one index serves a whole call.
export function labelsOf(el) {
  const root = el.getRootNode();
  return (
    memo("labels", root, () => Map.groupBy(root.querySelectorAll("label"), (label) => label.control)).get(el) ?? []
  );
}

function nativeName(el, walk) {
  const tag = el.localName;
  const title = attribute(el, "title");
  if (LABELLED.has(tag)) {
    const labelled = referenced(walk.referenced ? [] : labelsOf(el), walk);
    if (labelled.trim()) return labelled;
    if (tag === "input" && /^(submit|reset|button)$/.test(el.type)) {
      return el.value.trim() || { submit: "Submit", reset: "Reset" }[el.type] || title;
    }
    if (!is(el, "input,textarea,select")) return null;
    if (el.type === "image") return el.alt || title || "Submit";
    return title || (el.type === "file" ? "Choose File" : attribute(el, "placeholder"));
  }
  if (tag === "img" || tag === "area") return attribute(el, "alt").trim() || title;
  if (tag === "option" || tag === "optgroup") return attribute(el, "label") || null;
  const caption = Object.hasOwn(CAPTION_TAG, tag) && el.querySelector(`:scope > ${CAPTION_TAG[tag]}`);
  return caption ? referenced([caption], walk) : null;
}

function contentOf(el, walk) {
  let text = generated(el, "::before");
  const slotted = el.localName === "slot" ? el.assignedNodes() : [];
  for (const node of [...(slotted.length ? slotted : (el.shadowRoot ?? el).childNodes), ...byIds(el, "aria-owns")]) {
    if (node.nodeType === Node.TEXT_NODE) text += node.data;
    else if (node.nodeType === Node.ELEMENT_NODE) {
      const gap = node.localName === "br" || getComputedStyle(node).display !== "inline" ? " " : "";
      text += gap + alternative(node, walk) + gap;
    }
  }
  return text + generated(el, "::after");
}

function generated(el, pseudo) {
  const style = getComputedStyle(el, pseudo);
  const content = style.content;
  if (content === "none" || content === "normal" || style.display === "none") return "";
  /** @type {string[]} */
  const tokens = content.match(/url\("(?:[^"\\]|\\.)*"\)|"(?:[^"\\]|\\.)*"|\//g) ?? [];
  const text = tokens
    .slice(tokens.lastIndexOf("/") + 1) // after a slash comes the text meant for assistive tools
    .filter((token) => token[0] === '"')
    .map((token) => token.slice(1, -1).replace(/\\(?:[0-9a-f]{1,2} |(.))/g, (_, char) => char ?? " "))
    .join("");
  return style.display === "inline" ? text : ` ${text} `;
}
