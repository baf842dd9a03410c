// Which elements a target means.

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
  parentOf,
  roleOf,
  tidy,
  words,
} from "./aria.js";
import { labelsOf, NO_TEXT, nameOf } from "./names.js";
import { select } from "./select.js";
import { textOfEachElement, visibleText } from "./text.js";

// How reachable an element is, from best to worst. Only the matches at the best level count, so a hidden copy of a
// control matches only if nothing else does.
export const PLAIN = 0;
export const CONCEALED = 1;
export const BLOCKED = 2;
export const ABSENT = 3;

const COMMANDS = words("button checkbox link menuitem menuitemcheckbox menuitemradio radio switch");

// A cache that lasts for one call from the driver, during which the page cannot change.
let memos = new Map();
export function memo(kind, key, compute) {
  if (!memos.has(kind)) memos.set(kind, new Map());
  const known = memos.get(kind);
  if (!known.has(key)) known.set(key, compute());
  return known.get(key);
}
export function afresh(work) {
  try {
    return work();
  } finally {
    memos = new Map();
  }
}
export const all = () => memo("all", 0, everything);
export const withRole = (role) => memo("roles", 0, () => Map.groupBy(all(), roleOf)).get(role) ?? [];
export const nameFor = (el) => memo("name", el, () => nameOf(el, roleOf(el)));
export const inside = (el, selector) =>
  !!el && memo(selector, el, () => is(el, selector) || inside(parentOf(el), selector));

// A checkbox or radio button is often hidden or clipped, and drawn on its label.
export const faceOf = (el) =>
  (is(el, "input[type=checkbox],input[type=radio]") && labelsOf(el).find(isVisible)) || null;

export function reachability(el) {
  if (!isVisible(el)) return faceOf(el) ? Math.max(CONCEALED, reachability(faceOf(el))) : ABSENT;
  const modal = memo("modal", 0, () => document.querySelector(":modal"));
  if (inside(el, "[inert]") || (modal && !inside(el, ":modal"))) return BLOCKED;
  if (inside(el, "[aria-hidden=true]")) {
    const dialogs = memo("dialogs", 0, () => [...withRole("dialog"), ...withRole("alertdialog")].filter(isVisible));
    // Some pages leave aria-hidden on a dialog that they show. If it is on top, it is not blocked.
    if (dialogs.some((each) => each.contains(el) && liesOnTop(each))) return CONCEALED;
    return dialogs.length ? BLOCKED : CONTROLS.has(roleOf(el)) ? ABSENT : CONCEALED;
  }
  // These are often made invisible, with a styled label drawn over them.
  if (el.localName === "input" && /^(checkbox|radio|file)$/.test(el.type)) return PLAIN;
  const box = el.getBoundingClientRect();
  const leftOfPage = box.right + scrollX < 0 && document.dir !== "rtl" && !inScrolledBox(el);
  const abovePage = box.bottom + scrollY < 0 && !inScrolledBox(el);
  const speck = box.width > 0 && box.width < 2 && box.height < 2;
  return leftOfPage || abovePage || speck || !el.checkVisibility({ opacityProperty: true }) ? CONCEALED : PLAIN;
}

export function elementAt(x, y) {
  let hit = document.elementFromPoint(x, y);
  while (hit?.shadowRoot) {
    const inner = hit.shadowRoot.elementFromPoint(x, y);
    if (!inner || inner === hit) break;
    hit = inner;
  }
  return hit;
}

const liesOnTop = (el) =>
  memo("on top", el, () => {
    const box = el.getBoundingClientRect();
    const hit = elementAt(box.left + box.width / 2, box.top + box.height / 2);
    return !!hit && [hit, ...ancestors(hit)].includes(el) && el.checkVisibility({ opacityProperty: true });
  });

const inScrolledBox = (el) =>
  [...ancestors(el)].some((at) => at !== document.scrollingElement && (at.scrollTop || at.scrollLeft));

const overlap = (box, area) =>
  box.right > area.left && box.left < area.right && box.bottom > area.top && box.top < area.bottom;

export function inViewport(el, fits = overlap) {
  const box = el.getBoundingClientRect();
  const overlaps = (area) => fits(box, area);
  if (!overlaps({ left: 0, top: 0, right: innerWidth, bottom: innerHeight })) return false;
  const clips = (at) =>
    memo(
      "clips",
      at,
      () =>
        at !== document.body && at !== document.documentElement && /auto|scroll/.test(getComputedStyle(at).overflow),
    );
  return [...ancestors(el)].every((at) => !clips(at) || overlaps(at.getBoundingClientRect()));
}

export const ANY_NUMBER = "{{#}}";
export const LETTER = "[0-9a-z\\u00c0-\\u024f\\u0370-\\u04ff]";
export const escaped = (text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
// Unescapes a literal "{{#}}", which a parameter's value may contain.
export const asText = (text) => text.replaceAll("{{'{{'}}#}}", ANY_NUMBER);
export const patternOf = (text) =>
  text.split(ANY_NUMBER).map(asText).map(escaped).join("(?:\\p{Nd}+(?:[.,' ]\\p{Nd}+)*[kK]?\\+?|\\{\\{#\\}\\})");

// A test for a whole name or text.
function equalTo(wanted) {
  const text = cut(tidy(wanted), 500);
  const pattern = wanted.includes(ANY_NUMBER) && new RegExp(`^${patternOf(text)}$`, "u");
  return (found) => (pattern ? pattern.test(found) : found === asText(text));
}

// Returns a test for the phrase as whole words, so "Invoice 17" does not pick the row of "Invoice 170".
export function havingPhrase(wanted) {
  const phrase = tidy(wanted);
  const isLetter = (char) => new RegExp(LETTER, "i").test(char);
  const source = `${isLetter(phrase[0]) ? `(?<!${LETTER})` : ""}${patternOf(phrase)}${isLetter(phrase.at(-1)) ? `(?!${LETTER})` : ""}`;
  const pattern = new RegExp(source, "iu");
  const anywhere = new RegExp(patternOf(phrase), "iu");
  return (el) => {
    const text = visibleText(el);
    return pattern.test(text) || (anywhere.test(text) && pattern.test(textOfEachElement(el)));
  };
}

// Returns a test for an element's whole text. If CSS changes its case or spaces, the text in the markup matches too.
function havingText(wanted) {
  const equal = equalTo(wanted);
  const squeeze = (text) => tidy(text).toLowerCase().replaceAll(" ", "");
  const word = asText(wanted)
    .split(/\s|\{\{#\}\}/)
    .map(squeeze)
    .reduce((a, b) => (b.length > a.length ? b : a));
  return (el) => {
    const written = el.localName === "input" || el.shadowRoot ? null : el.textContent;
    if (written !== null && (written.length > 5000 || !squeeze(written).includes(word))) return false;
    const shown = visibleText(el);
    return equal(shown) || (written !== null && equal(tidy(written)) && squeeze(shown) === squeeze(written));
  };
}

function named(pool, name) {
  const equal = equalTo(name);
  return pool.filter((el) => equal(nameFor(el)));
}

export function innermost(elements) {
  const outer = new Set(elements.flatMap((el) => [...ancestors(el)]));
  return elements.filter((el) => !outer.has(el));
}

// Of nested containers with the text, the innermost is meant.
export function containersFor(within) {
  const shown = withRole(within.role).filter(isRendered);
  const found = within.name ? named(shown, within.name) : shown;
  return new Set(within.has_text ? innermost(found.filter(havingPhrase(within.has_text))) : found);
}

export const isIn = (el, containers) => [...ancestors(el)].some((at) => containers.has(at));
export const testIdOf = (el) =>
  attribute(el, "data-testid") ||
  attribute(el, "data-test-id") ||
  attribute(el, "data-test") ||
  attribute(el, "data-qa") ||
  attribute(el, "data-cy");

export function resolved(href) {
  const url = URL.parse(href, document.baseURI);
  if (url) url.username = url.password = "";
  return url;
}

// An empty query value in a target stands for any value.
function leadsTo(el, href) {
  if (!el.hasAttribute("href")) return false;
  const have = resolved(attribute(el, "href"));
  const want = resolved(href);
  if (!have || !want) return attribute(el, "href") === href;
  for (const [key, value] of [...want.searchParams]) {
    if (value === "" && have.searchParams.has(key)) want.searchParams.set(key, have.searchParams.get(key));
  }
  const form = (url) => `${url.href.split(/[?#]/)[0]}?${url.searchParams}${want.hash && url.hash}`;
  return form(have) === form(want);
}

export function match(target, action) {
  const own = matchFields(target, action);
  const { within, in_viewport } = target;
  if (own.found.length !== 1 && target.or_selector) {
    const other = matchFields({ selector: target.or_selector, within, in_viewport }, action);
    if (other.found.length === 1) return other;
  }
  if (own.level === ABSENT && target.role === "generic" && target.name) {
    // A "generic" target also matches its text under another role, unless that is now a button, a link or the like.
    const plain = matchFields({ ...target, role: null, name: null, text: target.name }, action);
    const commands = (el) =>
      [el, ...ancestors(el)].some((at) => COMMANDS.has(roleOf(at)) && nameFor(at) === visibleText(el));
    if (plain.found.length && !plain.found.some(commands)) return plain;
  }
  return own;
}

// The elements that a target may match. A selector such as "button >> nth=0" may count from the document or from the
// container, so both are tried. If they find different elements, the target is ambiguous.
function poolFor({ selector, role }, containers) {
  if (!selector) return role ? withRole(role) : all();
  return [...new Set([document, ...(containers ?? [])].flatMap((start) => select(selector, start)))];
}

function matchFields(target, action) {
  const acts = action && action !== "read" && action !== "hover";
  const containers = target.within && containersFor(target.within);
  const pool = poolFor(target, containers);
  let found = pool.filter((el) => {
    if (target.test_id && testIdOf(el) !== target.test_id) return false;
    if (target.href && !leadsTo(el, target.href)) return false;
    if (containers && !isIn(el, containers)) return false;
    const role = roleOf(el);
    if (target.role && role !== target.role) return false;
    // A name alone matches only a control or an element with an aria-label, never a mere box around the words.
    const bare = !target.selector && !target.test_id && !target.text;
    const vague = bare && (role === "generic" || (!target.role && acts));
    return !vague || attribute(el, "aria-label") || isControl(el, role);
  });
  if (target.name) found = named(found, target.name);
  if (target.text) found = innermost(found.filter(havingText(target.text)).filter(isVisible));
  if (target.in_viewport) found = found.filter((el) => inViewport(el));
  const rank = (el) =>
    action === "upload" && el.type === "file" ? Math.min(reachability(el), CONCEALED) : reachability(el);
  const ranked = Map.groupBy(found, rank);
  const level = [PLAIN, CONCEALED, BLOCKED].find((each) => ranked.has(each)) ?? ABSENT;
  found = level === ABSENT ? [] : ranked.get(level);
  if (!target.role && !target.selector && !target.test_id && found.length > 1) {
    // A cell, its button and the button's icon can share a name. They are one thing.
    const controls = new Set(found.filter((el) => CONTROLS.has(roleOf(el))));
    found = found.filter((el) => controls.has(el) || !isIn(el, controls));
    const inner = new Set(innermost(found));
    found = found.filter((el) => controls.has(el) || inner.has(el));
  }
  return { level, found };
}

// The hidden elements that the target would match if they were shown.
export function hiddenMatches(target) {
  const wanted = target.name ?? target.text;
  const equal = wanted && equalTo(wanted);
  const says = (el) => equal(nameFor(el)) || (el.childElementCount < 5 && equal(tidy(el.textContent)));
  const containers = target.within && containersFor(target.within);
  return poolFor(target, containers).filter(
    (el) =>
      (!target.role || roleOf(el) === target.role) &&
      !NO_TEXT.has(el.localName) &&
      !is(el, "head *") &&
      (!target.test_id || testIdOf(el) === target.test_id) &&
      (!target.href || leadsTo(el, target.href)) &&
      (!containers || isIn(el, containers)) &&
      reachability(el) === ABSENT &&
      (!equal || says(el)),
  );
}

export const isDisabled = (el) => is(el, ":disabled") || inside(el, "[aria-disabled=true]");

export function valueOf(el) {
  if (el.localName === "select") return [...el.selectedOptions].map((option) => tidy(option.label)).join(", ");
  if (el.editContext) return el.editContext.text.toWellFormed();
  return el.localName === "input" || el.localName === "textarea" ? el.value.toWellFormed() : visibleText(el);
}
