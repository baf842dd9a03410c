// What a person would look at where a run stopped, and the rows of a table.

import {
  ancestors,
  attribute,
  CONTROLS,
  cut,
  everything,
  is,
  isControl,
  isRendered,
  isVisible,
  roleOf,
  sensitivity,
  tidy,
} from "./aria.js";
import { cameSince, changes } from "./changes.js";
import { hasClassLike, hasOwnText } from "./describe.js";
import { all, faceOf, inside, inViewport, nameFor, PLAIN, reachability, valueOf } from "./match.js";
import { dialogInWords, newDialog } from "./surroundings.js";
import { visibleText } from "./text.js";

export const ERROR_CLASS = /error|invalid|danger/i;
const isAlert = (el) => is(el, "[role=alert],[role=alertdialog]") || hasClassLike(el, ERROR_CLASS);
export const isMessage = (el) =>
  isAlert(el) || is(el, "[role=status],[aria-live],output") || hasClassLike(el, /success|toast|message/i);
// A fast selector for the candidates. It matches everything that `isAlert` or `isMessage` accepts.
const MAY_BE_A_MESSAGE =
  "[role=alert],[role=alertdialog],[role=status],[aria-live],output," +
  ["error", "invalid", "danger", "success", "toast", "message"].map((word) => `[class*=${word} i]`).join();
let refused = null; // the last field that failed validation; the browser's message for it is not in the DOM
addEventListener(
  "invalid",
  ({ target }) => {
    if (!refused || Date.now() - refused.at > 100) refused = { el: target, at: Date.now() };
  },
  true,
);

export function messages(counts = isMessage) {
  const says = (el) => !el.querySelector("input,select,textarea") && !CONTROLS.has(roleOf(el)) && isVisible(el);
  const texts = [...document.querySelectorAll(MAY_BE_A_MESSAGE)]
    .filter(counts)
    .slice(0, 100)
    .filter(says)
    .map(visibleText);
  return [...new Set(texts.filter((text) => text && text.length < 1000))];
}

export function sight({ since }) {
  const shown = all().filter((el) => reachability(faceOf(el) ?? el) === PLAIN);
  const isNew = (el) =>
    cameSince(el, since) || [...el.childNodes].some((node) => node.data && changes.born.get(node) >= since);
  const fresh = shown.filter((el) => hasOwnText(el) && !inside(el, "a,button,label,select,nav") && isNew(el));
  const headings = fresh.filter((el) => roleOf(el) === "heading");
  const explained = shown
    .filter((el) => attribute(el, "aria-invalid") === "true")
    .flatMap((el) =>
      `${attribute(el, "aria-errormessage")} ${attribute(el, "aria-describedby")}`
        .split(" ")
        .map((id) => document.getElementById(id)),
    );
  const good = messages((el) => [el, ...ancestors(el)].some((at) => hasClassLike(at, /success/i)));
  const alerts = [
    ...(refused?.at >= since && refused.el.validationMessage
      ? [`${nameFor(refused.el)}: ${refused.el.validationMessage}`]
      : []),
    ...messages(isAlert).filter((text) => !good.includes(text)),
    ...explained.map(visibleText),
  ];
  const controls = shown.filter((el) => isControl(el, roleOf(el)));
  const first = controls.length > 100 ? controls.filter((el) => inViewport(el)) : [];
  return {
    title: tidy(document.title),
    text: cut(visibleText(document.body), 50000),
    alerts: alerts.filter((text) => /[\p{L}\p{N}]/u.test(text)),
    dialog: newDialog() ? dialogInWords(newDialog()) : "",
    news: [...messages(), ...[...headings, ...fresh].slice(0, 50).map((el) => cut(visibleText(el), 1000))],
    controls: [...new Set([...first, ...controls])]
      .slice(0, 500)
      .map((el) => ({ role: roleOf(el), name: cut(nameFor(el), 500) })),
  };
}

// Returns a table's cells as rows of text, or null if `el` has no table. A cell that spans several is padded with empty
// ones, so that columns line up.
export function rowsOf(el) {
  const isTable = (at) => at.localName === "table" || /^(table|grid|treegrid)$/.test(roleOf(at));
  const table = isTable(el) ? el : [...everything(el)].find(isTable);
  if (!table) return null;
  const partsOf = (whole, test, edge) =>
    [...everything(whole)].filter((at) => test(at) && [...ancestors(at)].find(edge) === whole && isRendered(at));
  const isRow = (at) => at.localName === "tr" || roleOf(at) === "row";
  const isCell = (at) => is(at, "td,th") || /^(cell|gridcell|columnheader|rowheader)$/.test(roleOf(at));
  const rows = partsOf(table, isRow, isTable);
  const grid = rows.map(() => []);
  rows.forEach((row, y) => {
    let x = 0;
    for (const cell of partsOf(row, isCell, isRow)) {
      while (grid[y][x] !== undefined) x++;
      const span = (way) =>
        Math.min(Math.max(Number(attribute(cell, way) || attribute(cell, `aria-${way}`)) || 1, 1), 1000);
      for (const line of grid.slice(y, y + span("rowspan"))) for (let n = 0; n < span("colspan"); n++) line[x + n] = "";
      const field = cell.querySelector(
        "select,textarea,input:not([type=hidden],[type=checkbox],[type=radio],[type=submit],[type=button])",
      );
      grid[y][x] = field && !sensitivity(field) ? valueOf(field) : visibleText(cell);
    }
  });
  return grid.filter((row) => row.length).map((row) => Array.from(row, (cell) => cell ?? ""));
}
