// The text that a person sees. `innerText` would not do: it reads two buttons side by side as one
// word, stops at a shadow root, and leaves out the words on an <input> button.

import { CONTROLS, is, isRendered, roleOf, tidy, words } from "./aria.js";
import { escaped, memo } from "./match.js";

const EDGE = "\0"; // marks where a box ends, while a text is put together
const EDGE_IN_A_WORD = /(?<=[\p{L}\p{N}\p{M}])\0+(?=[\p{L}\p{N}])/gu;
const INSIDE_A_WORD = words("b i u em strong mark wbr");
const WITHOUT_SHOWN_TEXT = words("textarea iframe canvas video audio progress meter title desc");

export const visibleText = (root) => tidy(visibleLines(root).join(" "));

// One line for each block. A word ends where its box does, and punctuation stays with its word.
export function visibleLines(root, isABox = isSetApart) {
  if (!root || !isRendered(root)) return [];
  return markedText(root, isABox).replace(EDGE_IN_A_WORD, " ").replaceAll(EDGE, "").split("\n");
}

// Whether an element within a line is a thing of its own: a control, a badge, or the like.
function isSetApart(el, style, text) {
  if (CONTROLS.has(roleOf(el)) || el.localName === "label") return true;
  if (INSIDE_A_WORD.has(el.localName) && style.display === "inline") return false;
  const isOneLetter = text.length === 1; // an animation gives each letter a box
  if (style.display.startsWith("inline-") && !isOneLetter) return true;
  return [style.marginLeft, style.marginRight, style.paddingLeft, style.paddingRight].some(
    (size) => parseFloat(size) > 0,
  );
}

function markedText(el, isABox) {
  return memo(isABox, el, () => {
    const style = getComputedStyle(el);
    const isShown = style.visibility === "visible";
    if (WITHOUT_SHOWN_TEXT.has(el.localName) || style.contentVisibility === "hidden") return "";
    if (el.localName === "input") return isShown && /^(submit|button|reset)$/.test(el.type) ? el.value : "";
    if (el.localName === "select") return isShown ? [...el.options].map((option) => option.label).join("\n") : "";
    const nodes = shownChildNodes(el);
    let text = "";
    nodes.forEach((node, index) => {
      if (node.nodeType === Node.ELEMENT_NODE) text += withEdges(node, nodes[index - 1], nodes[index + 1], isABox);
      else if (isShown) text += asStyled(node.data, style, text);
    });
    return text;
  });
}

// The texts and elements that are drawn inside an element, through shadow roots and slots.
function shownChildNodes(el) {
  const slotted = el.localName === "slot" ? el.assignedNodes() : [];
  const nodes = slotted.length ? slotted : [...(el.shadowRoot ?? el).childNodes];
  if (el.localName === "details" && !el.open) return nodes.filter((node) => node.localName === "summary");
  return nodes.filter((node) => node.nodeType === Node.TEXT_NODE || node.nodeType === Node.ELEMENT_NODE);
}

function withEdges(el, before, after, isABox) {
  const style = getComputedStyle(el);
  const { display } = style;
  if (display !== "contents" && !el.checkVisibility()) return "";
  if (el.localName === "br") return "\n";
  const text = markedText(el, isABox);
  if (!/^(inline|contents|ruby|math)/.test(display) || el.localName === "select") return `\n${text}\n`;
  if (!isABox(el, style, text)) return text;
  // A link or some code is a part of its sentence. Korean puts an ending right after it, and Chinese has no spaces.
  const isInASentence = isABox === isSetApart && is(el, "a,code,kbd,samp") && display === "inline";
  const edgeTo = (neighbour) => (isInASentence && neighbour?.nodeType === Node.TEXT_NODE && neighbour.data ? "" : EDGE);
  return edgeTo(before) + text + edgeTo(after);
}

// Applies the CSS text-transform. `earlier` is the text before it, in case a word continues from there.
function asStyled(written, style, earlier) {
  const text = style.whiteSpaceCollapse === "collapse" ? written.replaceAll("\n", " ") : written;
  const transform = style.textTransform;
  if (transform === "none") return text;
  const language = style.webkitLocale.match(/^"([a-z]{2,3})\b/i)?.[1];
  if (transform === "uppercase") return text.toLocaleUpperCase(language);
  if (transform === "lowercase") return text.toLocaleLowerCase(language);
  if (transform !== "capitalize") return text;
  const last = earlier.slice(-1);
  return (last + text)
    .replace(/(?<![\p{L}\p{N}\p{M}_'’]|\p{L}\.)\p{L}/gu, (letter) => letter.toUpperCase())
    .slice(last.length);
}

// As `visibleText`, but a word also ends with a plain <span>. Only emphasis, such as the mark on a
// search result, leaves it whole.
const isNoEmphasis = (el) => !INSIDE_A_WORD.has(el.localName);
export const textOfEachElement = (root) => tidy(visibleLines(root, isNoEmphasis).join(" "));

// Returns a pattern for the text with any spaces between its characters, since `visibleText` adds some between boxes.
export const withOptionalSpaces = (text) => [...text.replaceAll(" ", "")].map(escaped).join(" ?");
