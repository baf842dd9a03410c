// The context that decides what an action does: table columns, the row's name and the form's default button. The fields
// are those of `Fingerprint`.

import { acted } from "./aim.js";
import { ancestors, attribute, closest, cut, is, isRendered, isVisible, roleOf, tidy } from "./aria.js";
import { describe, pathOf } from "./describe.js";
import { havingPhrase, nameFor, patternOf, withRole } from "./match.js";
import { isSubmit } from "./signs.js";
import { visibleText } from "./text.js";

const TABLE = "table,[role=table],[role=grid],[role=treegrid]";
const ROW = "tr,[role=row]";
const HEADER_CELL = "th,[role=columnheader]";
const CELL = `${HEADER_CELL},td,[role=cell],[role=gridcell],[role=rowheader]`;
const MAX_COLUMNS = 200;

const cellsOf = (row) =>
  [...row.querySelectorAll(CELL)].filter((cell) => closest(cell, ROW) === row && isRendered(cell));
const spanOf = (cell) =>
  Math.min(Number(attribute(cell, "colspan") || attribute(cell, "aria-colspan")) || 1, MAX_COLUMNS);

// One text for each column. A table without headings has an empty text for each.
function headingsOf(table) {
  const rows = [...table.querySelectorAll(ROW)].filter((row) => closest(row, TABLE) === table).slice(0, 5);
  const isAHeader = (row) =>
    closest(row, "thead") || cellsOf(row).every((cell) => is(cell, HEADER_CELL) || !cell.textContent.trim());
  const width = (row) => cellsOf(row).length;
  const widest = (some) => some.reduce((a, b) => (width(b) > width(a) ? b : a), some[0]);
  const header = widest(rows.filter((row) => width(row) && isAHeader(row)));
  const row = header ?? widest(rows);
  if (!row) return [];
  const textOf = (cell) => (header ? cut(visibleText(cell).replace(/[^\p{L}\p{N})%]+$/u, ""), 100) : "");
  return cellsOf(row)
    .flatMap((cell) => Array(spanOf(cell)).fill(textOf(cell)))
    .slice(0, MAX_COLUMNS);
}

function columnsAround(el, action) {
  const cell = closest(el, CELL);
  const row = cell && closest(cell, ROW);
  const inner = action === "read" && (is(el, TABLE) ? el : el.querySelector(TABLE));
  const table = inner || (row && closest(row, TABLE));
  if (!table) return {};
  const before = inner ? null : cellsOf(row).slice(0, cellsOf(row).indexOf(cell));
  return { columns: headingsOf(table), column: before?.reduce((sum, each) => sum + spanOf(each), 0) };
}

// Enter in a field presses the first submit button of its form.
function defaultButtonOf(el) {
  if (el.localName !== "input" || !el.form || isSubmit(el)) return null;
  const button = [...Reflect.get(HTMLFormElement.prototype, "elements", el.form)].find(isSubmit);
  return button ? { ...describe(button), ref: "" } : null;
}

// Whether the row has a text that is the phrase, with no further word: "Acme", and not "Acme Holdings".
function rowIsNamedInFull(el, within) {
  const row = [...ancestors(el)].find((at) => roleOf(at) === within.role && havingPhrase(within.has_text)(at));
  const phrase = new RegExp(patternOf(tidy(within.has_text)), "iu");
  const isThePhrase = (text) => phrase.test(text) && !/\p{L}/u.test(text.replace(phrase, ""));
  const parts = row ? [row, ...row.querySelectorAll("*")].slice(0, 500) : [];
  return parts.some((each) => [each, ...each.childNodes].some((node) => isThePhrase(tidy(node.textContent))));
}

export function layoutOf(el, target, action) {
  return {
    ...(target.selector || action === "read" ? columnsAround(el, action) : {}),
    row_is_named_in_full: !!target.within?.has_text && rowIsNamedInFull(el, target.within),
    default_button: action === "press" || action === "type" ? defaultButtonOf(el) : null,
  };
}

// The name of the control that stands where the last action's control stood.
export function nameInTheLastPlace() {
  if (!acted) return "";
  const el = acted.el.isConnected ? acted.el : withRole(acted.role).find((each) => pathOf(each) === acted.path);
  return el && isVisible(el) ? nameFor(el) : "";
}
