// Finds the elements that a selector matches. A selector arrives parsed, as an array of the parts that
// store/program/_selector.py defines.

import { attribute, everything, is, isRendered, isVisible, roleOf, tidy } from "./aria.js";
import { all, asText, innermost, inside, LETTER, memo, nameFor } from "./match.js";
import { byIds, labelsOf, NO_TEXT } from "./names.js";
import { visibleText, withOptionalSpaces } from "./text.js";

export function select(selector, start = document) {
  let found = [start];
  for (const part of selector) found = applyPart(part, found, start);
  return found;
}

// `found` is what the parts before this one have matched, and `start` is where the selector began.
function applyPart(part, found, start) {
  const below = () => [...new Set(found.flatMap(descendantsOf))];
  switch (part.kind) {
    case "css":
      return [...new Set(found.flatMap((root) => byCss(part.css, root)))];
    case "xpath":
      return [...new Set(found.flatMap((root) => byXPath(part.path, root)))];
    case "page":
      return window === top ? [document] : [];
    case "frame":
      return [document]; // the driver sends this selector only to the frame that it leads into
    case "role":
      return below().filter((el) => roleOf(el) === part.role && isRendered(el) && !inside(el, "[aria-hidden=true]"));
    case "text":
      return innermost(below().filter((el) => !isWithoutText(el) && hasWrittenText(el, part.match)));
    case "label":
      return below().filter((el) => labelTexts(el).some(textTest(part.match)));
    case "name":
      return found.filter((el) => textTest(part.match)(nameFor(el)));
    case "has-text":
    case "has-not-text":
      return found.filter((el) => hasWrittenText(el, part.match) === (part.kind === "has-text"));
    case "has":
    case "has-not":
      return found.filter((el) => select(part.selector, el).length > 0 === (part.kind === "has"));
    case "and":
      return [...new Set(found).intersection(new Set(select(part.selector, start)))];
    case "or":
      return inPageOrder([...found, ...select(part.selector, start)]);
    case "nth":
      return [inPageOrder(found).at(part.position)].filter(Boolean);
    case "visible":
      return found.filter((el) => isVisible(el) === part.is_visible);
    default:
      throw new SyntaxError("A part of the selector is malformed.");
  }
}

// A path from the root, such as "//a" or "(//a)[1]", finds only elements inside `root`.
function byXPath(path, root) {
  const relative = path.startsWith("/") && root.nodeType !== Node.DOCUMENT_NODE ? `.${path}` : path;
  const result = document.evaluate(relative, root, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
  const nodes = Array.from({ length: result.snapshotLength }, (_, index) => result.snapshotItem(index));
  const mayEscape = /(^\(|\|)[\s(]*\//.test(path);
  return nodes.filter((node) => node.nodeType === Node.ELEMENT_NODE && (!mayEscape || root.contains(node)));
}

// Also searches the open shadow roots below `root`.
export function byCss(css, root = document) {
  const hosts = (root === document ? all() : [root, ...everything(root)]).filter((el) => el.shadowRoot);
  const inShadows = hosts.flatMap((host) => [...host.shadowRoot.querySelectorAll(css)]);
  return [...root.querySelectorAll(root === document ? css : insideItsScope(css)), ...inShadows];
}

// Left to itself, the browser lets the "div" of "div button" match the container, or an element around it.
function insideItsScope(css) {
  const alternatives = [""];
  let depth = 0;
  for (const [token] of css.matchAll(/\\.|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|./gs)) {
    if (token === "(") depth++;
    if (token === ")") depth--;
    if (token === "," && !depth) alternatives.push("");
    else alternatives[alternatives.length - 1] += token;
  }
  return alternatives.map((each) => (each.includes(":scope") ? each : `:scope ${each}`)).join();
}

const descendantsOf = (root) =>
  root === document ? all() : [...everything(root), ...(root.shadowRoot ? everything(root.shadowRoot) : [])];

function inPageOrder(elements) {
  const wanted = new Set(elements);
  return all().filter((el) => wanted.has(el));
}

// Returns a function that tests a text against a `TextMatch`: the whole text, a substring, or a pattern.
export function textTest(asked) {
  return memo("text test", asked, () => {
    if (asked.flags !== null) {
      const pattern = new RegExp(asked.text, asked.flags);
      return (text) => text.search(pattern) >= 0 || tidy(text).search(pattern) >= 0;
    }
    const wanted = tidy(asText(asked.text));
    return (text) => (asked.is_whole ? tidy(text) === wanted : tidy(text).toLowerCase().includes(wanted.toLowerCase()));
  });
}

// As in Playwright, the texts of adjacent elements are joined without a space. A substring that spans two
// elements must consist of whole words, so "saved" does not match the buttons Save and Delete.
function hasWrittenText(el, asked) {
  if (!textTest(asked)(writtenText(el))) return false;
  if (asked.is_whole || asked.flags !== null) return true;
  const shown = visibleText(el);
  const part = withOptionalSpaces(tidy(asText(asked.text)));
  const spansElements = !textTest(asked)(shown) && new RegExp(part, "iu").test(shown);
  return !spansElements || new RegExp(`(?<!${LETTER})${part}(?!${LETTER})`, "iu").test(shown);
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

// A selector that ends in ">> *" only says where to look, as `within` does, and a repair must stay in
// that container. For any other selector, this is true.
export function isInItsPlace(el, selector) {
  if (!selector || selector.length < 2 || selector.at(-1).css !== "*") return true;
  return memo("place", selector, () => new Set(select(selector))).has(el);
}
