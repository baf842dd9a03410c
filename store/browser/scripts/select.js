// The elements that a selector means. Its parts are joined by ">>", and docs/format.md lists them.

import { attribute, everything, is, isRendered, isVisible, roleOf, tidy } from "./aria.js";
import { all, asText, innermost, inside, LETTER, memo, nameFor } from "./match.js";
import { byIds, labelsOf, NO_TEXT } from "./names.js";
import { visibleText, withOptionalSpaces } from "./text.js";

const PART = /^(role|name|text|label|has-text|has-not-text|has|has-not|and|or|nth|visible)=(.*)$/s;
const partsOf = (selector) => selector.split(/\s+>>\s+/);

export function select(selector, start = document) {
  let found = [start];
  for (const part of partsOf(selector)) found = applyPart(part, found, start);
  return found;
}

function applyPart(part, found, start) {
  if (part === "page") return window === top ? [document] : [];
  if (part === "frame") return [document]; // the driver asks only the frame that is meant
  const [, kind, value] = part.match(PART) ?? [];
  const below = () => [...new Set(found.flatMap(descendantsOf))];
  const nested = (root) => select(JSON.parse(value), root);
  switch (kind) {
    case "role":
      return below().filter((el) => roleOf(el) === value && isRendered(el) && !inside(el, "[aria-hidden=true]"));
    case "text":
      return innermost(below().filter((el) => !isWithoutText(el) && hasWrittenText(el, value)));
    case "label":
      return below().filter((el) => labelTexts(el).some(textTest(value)));
    case "name":
      return found.filter((el) => textTest(value)(nameFor(el)));
    case "has-text":
    case "has-not-text":
      return found.filter((el) => hasWrittenText(el, value) === (kind === "has-text"));
    case "has":
    case "has-not":
      return found.filter((el) => nested(el).length > 0 === (kind === "has"));
    case "and":
      return [...new Set(found).intersection(new Set(nested(start)))];
    case "or":
      return inPageOrder([...found, ...nested(start)]);
    case "nth":
      return [inPageOrder(found).at(Number(value))].filter(Boolean);
    case "visible":
      return found.filter((el) => isVisible(el) === (value === "true"));
    default:
      return [...new Set(found.flatMap((root) => byCssOrXPath(part, root)))];
  }
}

function byCssOrXPath(part, root) {
  if (/^(xpath=|\(*\/)/.test(part)) {
    const result = document.evaluate(part.replace(/^xpath=/, ""), root, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
    const nodes = Array.from({ length: result.snapshotLength }, (_, index) => result.snapshotItem(index));
    return nodes.filter((node) => node.nodeType === Node.ELEMENT_NODE);
  }
  const hosts = (root === document ? all() : [root, ...everything(root)]).filter((el) => el.shadowRoot);
  const scopes = [root, ...hosts.map((host) => host.shadowRoot)];
  return scopes.flatMap((scope) => [...scope.querySelectorAll(part.replace(/^css=/, ""))]);
}

const descendantsOf = (root) =>
  root === document ? all() : [...everything(root), ...(root.shadowRoot ? everything(root.shadowRoot) : [])];

function inPageOrder(elements) {
  const wanted = new Set(elements);
  return all().filter((el) => wanted.has(el));
}

// "whole text", "a part in any case"i, or /a pattern/flags.
export function textTest(written) {
  return memo("text test", written, () => {
    if (written[0] === "/") {
      const end = written.lastIndexOf("/");
      const pattern = new RegExp(written.slice(1, end), written.slice(end + 1));
      return (text) => text.search(pattern) >= 0 || tidy(text).search(pattern) >= 0;
    }
    const isAPart = written.endsWith("i");
    const wanted = tidy(asText(JSON.parse(isAPart ? written.slice(0, -1) : written)));
    return (text) => (isAPart ? tidy(text).toLowerCase().includes(wanted.toLowerCase()) : tidy(text) === wanted);
  });
}

// As in Playwright, the markup's text runs on from one box into the next. A part that does so must
// consist of whole words: "saved" is no part of the buttons Save and Delete.
function hasWrittenText(el, written) {
  if (!textTest(written)(writtenText(el))) return false;
  if (!written.endsWith('"i')) return true;
  const shown = visibleText(el);
  const part = withOptionalSpaces(tidy(asText(JSON.parse(written.slice(0, -1)))));
  const runsOn = !textTest(written)(shown) && new RegExp(part, "iu").test(shown);
  return !runsOn || new RegExp(`(?<!${LETTER})${part}(?!${LETTER})`, "iu").test(shown);
}

const isWithoutText = (el) => NO_TEXT.has(el.localName) || inside(el, "head");

// The text in the markup, shown or not.
export function writtenText(node) {
  if (node.nodeType === Node.TEXT_NODE) return node.data;
  if (node.nodeType !== Node.ELEMENT_NODE || isWithoutText(node)) return "";
  if (is(node, "input[type=submit],input[type=button]")) return node.value;
  return memo("written", node, () =>
    [...node.childNodes, ...(node.shadowRoot?.childNodes ?? [])].map(writtenText).join(""),
  );
}

function labelTexts(el) {
  const referred = byIds(el, "aria-labelledby");
  if (referred.length) return referred.map(writtenText);
  return attribute(el, "aria-label").trim() ? [attribute(el, "aria-label")] : labelsOf(el).map(writtenText);
}

// A selector that ends in ">> *" only says where to look, as `within` does. No repair leaves that place.
export function isInItsPlace(el, selector) {
  if (!selector || !/\s>>\s+\*$/.test(selector)) return true;
  return memo("place", selector, () => new Set(select(selector))).has(el);
}
