// Clues to a control other than its name, such as its title or the text beside it. The fields are those of `Element`.
const MAIN_LOOK = /primary|danger|destructive|confirm|success|submit/i;
const EMPHASIS = "b,strong,code,kbd,em,i,mark,samp";

import { acted } from "./aim.js";
import {
  ancestors,
  attribute,
  childrenOf,
  cut,
  everything,
  is,
  isControl,
  isVisible,
  parentOf,
  roleOf,
  sensitivity,
  tidy,
} from "./aria.js";
import { FIELD } from "./calls.js";
import { changes } from "./changes.js";
import { classesOf, hasClassLike, prose, RECORD } from "./describe.js";
import { isEmpty } from "./entries.js";
import { all, faceOf, havingPhrase, memo, nameFor, PLAIN, reachability } from "./match.js";
import { select, textTest, writtenText } from "./select.js";
import { DIALOG } from "./surroundings.js";
import { visibleText } from "./text.js";

// The forms in which a step has entered something.
export const filledForms = new WeakSet();
// The text of each control that was visible at the last action, or null if that action was on another page.
let shownBefore = null;
const saidBy = (el) => (is(el, FIELD) ? "" : `${attribute(el, "aria-label")} ${el.textContent.replace(/\d+/g, "")}`);
export function noteShown() {
  const shown = all().filter((el) => isControl(el, roleOf(el)) && reachability(faceOf(el) ?? el) === PLAIN);
  shownBefore = new WeakMap(shown.map((el) => [el, saidBy(el)]));
}

export const isSubmit = (el) => !!el.form && is(el, "button,input") && /^(submit|image)$/.test(el.type);

// A dialog, or whatever else floats above the page.
function dialogOf(el) {
  if (!el) return null;
  return memo("dialog of", el, () =>
    is(el, DIALOG) ? el : (dialogOf(parentOf(el)) ?? (getComputedStyle(el).position === "fixed" ? el : null)),
  );
}

function isMain(el) {
  if (roleOf(el) !== "button") return false;
  if (isSubmit(el) || hasClassLike(el, MAIN_LOOK)) return true;
  const dialog = dialogOf(el);
  const last = () =>
    everything(dialog).findLast((each) => roleOf(each) === "button" && nameFor(each) && isVisible(each));
  return !!dialog && memo("last button", dialog, last) === el;
}

// The text that acts as a label without being marked up as one: just before a field, or just after a checkbox.
export function labelBeside(el) {
  const isBox = /^(checkbox|radio|switch)$/.test(roleOf(el));
  return (isBox && wordsBeside(el, "nextSibling", 2)) || wordsBeside(el, "previousSibling", 4);
}

function wordsBeside(el, side, levels) {
  for (const at of [el, ...ancestors(el)].slice(0, levels)) {
    for (let node = at[side]; node; node = node[side]) {
      const isElement = node.nodeType === Node.ELEMENT_NODE;
      if (isElement && (is(node, FIELD) || node.querySelector(FIELD)) && isVisible(node)) return "";
      const text = isElement ? prose(node, 80) : node.nodeType === Node.TEXT_NODE ? tidy(node.data) : "";
      if (text) return text;
    }
  }
  return "";
}

// The words that an empty field may want, as in 'Type "DELETE" to confirm': quoted or emphasized text around it.
function wordsAskedFor(el) {
  const around = dialogOf(el) ?? el.form ?? parentOf(parentOf(el)) ?? el;
  const near = `${nameFor(el)} ${labelBeside(el)} ${attribute(el, "placeholder")}`;
  const quoted = (text) =>
    [...text.matchAll(/["“„«‘']\s?([^"“”„«»‘’']{1,60}?)\s?["”“»’'](?!\w)/g)].map((found) => found[1]);
  const stressed = [...around.querySelectorAll(EMPHASIS)].slice(0, 20).map(visibleText).reverse();
  const said = prose(around, 600);
  // A placeholder that the text around does not repeat is only a hint, such as "Enter a name".
  const repeated = [attribute(el, "placeholder")].filter((text) => said.includes(text));
  const found = [...quoted(near), ...(near.match(/\b\p{Lu}{3,}\b/gu) ?? []), ...stressed, ...quoted(said), ...repeated];
  return [...new Set(found.map(tidy).filter((text) => text && text.length <= 60))].slice(0, 4);
}

// The text by which a target picks one row among many.
function rowTestOf(target) {
  const filter = target.selector?.slice(1).find((part) => part.kind === "has-text" && part.match.flags === null);
  if (filter) return (el) => textTest(filter.match)(writtenText(el));
  return target.within?.has_text ? havingPhrase(target.within.has_text) : null;
}

// A selector for the smallest box around the element that has the target's row text. It is "" if that box also has a
// look-alike of the element.
function rowAround(el, target) {
  const test = memo("row test", 0, () => rowTestOf(target));
  const row =
    test &&
    [...ancestors(el)]
      .slice(0, 10)
      .find((at) => memo("has row text", at, () => at.textContent.length < 2000 && test(at)));
  if (!row || is(row, "html,body,main")) return "";
  // A whole list contains the text of each row, so it does not count as the row.
  const records = childrenOf(row).filter((each) => is(each, RECORD));
  if (records.some(test) && records.some((each) => each.contains(el))) return "";
  if (
    everything(row).some(
      (each) => each !== el && roleOf(each) === roleOf(el) && nameFor(each) === nameFor(el) && isVisible(each),
    )
  )
    return "";
  const [name] = classesOf(row);
  return CSS.escape(row.localName) + (name ? `.${CSS.escape(name)}` : "");
}

// When the element came into the page, or 0 if it came with the page.
const bornAt = (el) => (el ? memo("born", el, () => Math.max(changes.born.get(el) ?? 0, bornAt(parentOf(el)))) : 0);

export function signsOf(el, target) {
  const text = (value) => cut(tidy(value), 200);
  const name = nameFor(el);
  const isField = is(el, FIELD);
  const shown = !isField && el.textContent.length < 200 ? text(visibleText(el)) : "";
  const title = text(
    attribute(el, "title") ||
      attribute(el, "placeholder") ||
      (el.querySelector(":scope > [title]")?.getAttribute("title") ?? ""),
  );
  const isNew = shownBefore?.get(el) !== saidBy(el); // a button may turn into its own question
  const isBox = /^(checkbox|switch)$/.test(roleOf(el));
  const isBlank = isBox ? !(el.checked ?? attribute(el, "aria-checked") === "true") : isField && isEmpty(el);
  const located = target.or_selector && memo("located", 0, () => new Set(select(target.or_selector)));
  return {
    text: shown === name ? "" : shown,
    title: title === name ? "" : title,
    label: isField && !name ? text(labelBeside(el)) : "",
    located: !!located && located.has(el),
    row: rowAround(el, target).toWellFormed(),
    submits: isSubmit(el) && filledForms.has(el.form),
    is_main: isMain(el),
    is_new: isNew,
    is_blank: isBlank,
    appeared_ms: Math.max(0, Math.round(bornAt(el) - (acted?.at ?? performance.timeOrigin))),
    asks_for:
      isBlank && !isBox && !sensitivity(el) && (dialogOf(el) || (shownBefore && isNew)) ? wordsAskedFor(el) : [],
  };
}
