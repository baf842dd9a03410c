// What is remembered of an element. The fields are those of `Element` in store/program/_element.py.

import {
  ancestors,
  attribute,
  childrenOf,
  closest,
  cut,
  is,
  isControl,
  isRendered,
  isVisible,
  parentOf,
  roleOf,
  sensitivity,
  tidy,
  words,
} from "./aria.js";
import {
  containersFor,
  inside,
  inViewport,
  isDisabled,
  isIn,
  memo,
  nameFor,
  PLAIN,
  reachability,
  resolved,
  testIdOf,
  withRole,
} from "./match.js";
import { isInItsPlace } from "./select.js";
import { MADE_UP } from "./settings.js";
import { signsOf } from "./signs.js";
import { visibleText } from "./text.js";

const CONTAINERS = words(
  "alertdialog article complementary dialog form grid group list menu navigation radiogroup " +
    "region search table tabpanel toolbar",
);
const LANDMARKS = words("banner contentinfo dialog main navigation");
export const RECORD = "tr,li,article,[role=row],[role=listitem],[role=article]";
export const HEADING = "h1,h2,h3,h4,h5,h6,[role=heading]";
const NEAREST_PEERS = 150;
const ALIKE_PEERS = 50;
const CLOSE_PEERS = 3;
const BAR = "nav,menu,[role=navigation],[role=menu],[role=menubar],[role=tablist],[role=toolbar]";

export const hasOwnText = (el) =>
  [...el.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());

// A ref is unique to this document, so one from before a navigation can never name a new node.
const prefix = [...crypto.getRandomValues(new Uint8Array(5))]
  .map((n) => "abcdefghijkmnpqr"[n % 16] + "stuvwxyz"[n >> 5])
  .join("");
const refs = new WeakMap();
const nodes = new Map();
export function refOf(el) {
  if (!refs.has(el)) {
    refs.set(el, `${prefix}-${nodes.size}`);
    nodes.set(refs.get(el), new WeakRef(el));
  }
  return refs.get(el);
}
export function nodeOf(ref) {
  const el = nodes.get(ref)?.deref();
  return el?.isConnected ? el : null;
}

// Whether the element is a row, a card or a list entry. Its text may be about someone unrelated to the task.
function isEntry(el) {
  if (inside(el, BAR)) return false;
  const kind = (each) => `${each.localName} ${each.classList[0]}`;
  const kinds = memo("kinds", el.parentNode, () =>
    Map.groupBy(
      [...el.parentNode.childNodes].filter((node) => node.classList),
      kind,
    ),
  );
  return is(el, RECORD) || kinds.get(kind(el)).length > 3;
}

// The first visible words under an element, leaving out controls. Stops early, so it stays cheap.
export function prose(root, size, leaveOut = (_node) => false) {
  let text = "";
  let budget = 300;
  const visit = (node) => {
    if (text.length > size || budget-- < 0) return;
    if (node.nodeType === Node.TEXT_NODE) text += node.data.trim() ? ` ${node.data.trim()}` : "";
    else if (node.nodeType === Node.ELEMENT_NODE && (node === root || !leaveOut(node))) {
      if (is(node, "button,select,textarea,[role=button]") || !isRendered(node)) return;
      for (let child = node.firstChild; child && budget >= 0; child = child.nextSibling) visit(child);
    }
  };
  visit(root);
  return cut(tidy(text), size);
}

function nearby(el) {
  const own = nameFor(el);
  let steps = 0;
  for (const at of ancestors(el)) {
    const text = memo("nearby", at, () => prose(at, 160, is(at, RECORD) ? undefined : isEntry));
    if ((text && text !== own) || ++steps > 4) return text === own ? "" : text;
  }
  return "";
}

// The heading that an element stands under: an earlier sibling of it or of an ancestor. A sibling
// with controls of its own is another section, and so are the headings in it.
function headingOf(el) {
  if (!el?.parentNode) return "";
  const above = memo("headings", el.parentNode, () => {
    const result = new Map();
    let last = null;
    for (let child = el.parentNode.firstElementChild; child; child = child.nextElementSibling) {
      result.set(child, last);
      const inner = is(child, HEADING) ? child : child.querySelector(HEADING);
      const titles =
        inner === child || child.localName === "header" || !child.querySelector("input,select,textarea,button");
      if (inner && titles && !is(child, "article,section,nav,aside,li") && isVisible(inner)) last = inner;
    }
    return result;
  }).get(el);
  return above ? cut(nameFor(above), 120) : headingOf(parentOf(el));
}

// Matches text that changes over time: an age, a time, a date or a count.
export const PASSING =
  /\b(ago|just now|today|yesterday|tomorrow)\b|^(vor|il y a|hace) |\d ?(전|前)|\d:\d\d|\d{4}-\d\d-\d\d|\d[./]\d+[./]\d|^[\d.,]+ ?(\p{Ll}+|[KMG]?B|%)$|\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\w*\.? \d/u;

// The texts by which a row could be known, the best first.
export function lastingTexts(row) {
  const leaves = (el, depth) => {
    const parts = depth < 3 && !hasOwnText(el) ? childrenOf(el).slice(0, 8) : [];
    return parts.length ? parts.flatMap((part) => leaves(part, depth + 1)) : [el];
  };
  const texts = leaves(row, 0)
    .filter((el) => !closest(el, "time,button,[role=button]"))
    .map((el) => prose(el, 80));
  const lasting = texts.filter(
    (text) => text && !text.endsWith("…") && !PASSING.test(text) && !PASSING.test(text.toLowerCase()),
  );
  return [
    ...lasting.filter((text) => /\p{L}/u.test(text)),
    ...lasting.filter((text) => /^\P{L}*\d\P{L}*$/u.test(text)),
  ];
}

// The first lasting text of the smallest box around the element that has one.
function cardOf(el) {
  const own = nameFor(el);
  for (const at of [...ancestors(el)].slice(0, 6)) {
    const text = memo("lasting", at, () => lastingTexts(at)).find((each) => each !== own);
    if (text) return text;
  }
  return "";
}

function containersOf(el) {
  if (!el) return [];
  return memo("containers", el, () => {
    const role = roleOf(el);
    const outer = containersOf(parentOf(el));
    const name = CONTAINERS.has(role) && nameFor(el);
    if (name) return [{ role, name }, ...outer].slice(0, 5);
    if (is(el, RECORD) && role !== "generic") {
      const [first] = lastingTexts(el);
      if (first) return [{ role, has_text: first }, ...outer].slice(0, 5);
    }
    return LANDMARKS.has(role) ? [{ role }, ...outer].slice(0, 5) : outer;
  });
}

export function pathOf(el) {
  if (!el) return "";
  return memo("path", el, () => {
    const places = memo("places", el.parentNode, () => {
      const counts = new Map();
      const result = new Map();
      for (let child = el.parentNode.firstElementChild; child; child = child.nextElementSibling) {
        counts.set(child.localName, (counts.get(child.localName) ?? 0) + 1);
        result.set(child, counts.get(child.localName));
      }
      return result;
    });
    return `${pathOf(parentOf(el))}/${el.localName}[${places.get(el)}]`.slice(-400);
  });
}

// Whether a framework seems to have generated this id. Such an id may change in the next release.
const looksMadeUp = (id) => MADE_UP.test(id);

// Classes that say what an element is, and neither its state nor a build's hash.
const STATE =
  /(^|[-_])(active|hover|focus|selected|open|disabled|checked|current|show|visible|touched|dirty|pristine|valid|invalid|blank|empty)|^(is|has|ng|css|sc|jsx?|svelte)-|[:[/]|\d.*\d/i;
export const classesOf = (el) => [...el.classList].filter((name) => !STATE.test(name));

// Whether a class that applies now has one of these words. A utility class with a variant, such as
// `aria-invalid:text-danger`, is on its element all the time, and `group/error` is only a name.
const isConditional = (name) => /^(group|peer)\/|:/.test(name.replace(/\[.*?\]|\(.*?\)/g, ""));
export const hasClassLike = (el, pattern) =>
  [...el.classList].some((name) => pattern.test(name) && !isConditional(name));

// What a control without a name shows in place of one.
function iconOf(el) {
  const parts = [el, ...el.querySelectorAll("*")]
    .slice(0, 6)
    .flatMap((part) => [
      ...classesOf(part),
      attribute(part, "data-icon"),
      shortHash(attribute(part, "d")),
      is(part, "use,img") &&
        (attribute(part, "href") || attribute(part, "xlink:href") || attribute(part, "src"))
          .replace(/\?.*|.*\//g, "")
          .slice(0, 40),
      shortHash((getComputedStyle(part, "::before").content + part.textContent).replace(/[^\ue000-\uf8ff]/g, "")),
    ]);
  return [...new Set(parts.filter(Boolean))].join(" ");
}

function hasAGlyph(el) {
  const parts = [el, ...el.querySelectorAll("*")].slice(0, 6).filter((part) => !inside(part, "[aria-hidden=true]"));
  const drawn = (part) => getComputedStyle(part, "::before").content + getComputedStyle(part, "::after").content;
  return parts.some((part) => /[\ue000-\uf8ff]/.test(drawn(part) + (part.childElementCount ? "" : part.textContent)));
}

// Selectors by a class of the element, or of the icon in it.
export function classSelectors(el) {
  const by = (part) => classesOf(part).map((name) => `.${CSS.escape(name)}`);
  const tag = CSS.escape(el.localName);
  return [
    ...by(el).map((own) => tag + own),
    ...[...el.querySelectorAll("*")]
      .slice(0, 3)
      .flatMap(by)
      .map((inner) => `${tag}:has(${inner})`),
  ];
}

export function selectorOf(el) {
  const id = attribute(el, "id");
  const name = attribute(el, "name");
  if (id && !looksMadeUp(id)) return `#${CSS.escape(id)}`;
  if (/^[\w.[\]-]+$/.test(name)) return `${el.localName}[name="${name}"]`;
  const alone = (selector) => memo("alone", selector, () => el.getRootNode().querySelectorAll(selector).length === 1);
  return (!nameFor(el) && classSelectors(el).find(alone)) || "";
}

function formOf(el) {
  const form = el.form ?? closest(el, "form");
  if (!(form instanceof HTMLFormElement)) return "";
  const action = attribute(el, "formaction") || attribute(form, "action");
  const path = action ? (resolved(action)?.pathname ?? "") : "";
  return tidy(`form ${attribute(form, "id") || attribute(form, "name")} ${path}`);
}

// Sixteen bits: enough to tell two links apart, too few to give a token away.
export function shortHash(text) {
  let hash = 0;
  for (const char of text) hash = (Math.imul(hash, 31) + char.codePointAt(0)) | 0;
  return text && ((hash ^ (hash >>> 16)) & 0xffff).toString(16);
}

// For a `text` target, an element goes by its text.
const knownAs = (el, target) => (target.text ? cut(visibleText(el), 500) : nameFor(el));

export function describe(el, target = {}) {
  const role = roleOf(el);
  const box = el.getBoundingClientRect();
  const containers = target.within && memo("within", target.within, () => containersFor(target.within));
  const link = closest(el, "a[href],area[href]");
  const written = link ? attribute(link, "href").trim() : "";
  const url = written && !/^javascript:|^#$/i.test(written) ? resolved(written) : null;
  const record = [...ancestors(el)].find((at) => is(at, RECORD));
  const text = (value) => cut(tidy(value), 200);
  const sends = el.localName === "button" || /^(radio|checkbox)$/.test(el.type);
  return {
    ref: refOf(el),
    role,
    name: knownAs(el, target),
    icon: nameFor(el) ? "" : text(iconOf(el)),
    href: url ? cut(url.href, 2000) : "",
    written_href: url ? cut(written.replace(/\/\/[^/?#]*@/, "//").toWellFormed(), 2000) : "",
    query_key: url ? shortHash(url.search + url.hash) : "",
    test_id: text(testIdOf(el)),
    selector: selectorOf(el).toWellFormed(),
    sensitive: sensitivity(el),
    disabled: isDisabled(el),
    in_viewport: inViewport(el),
    in_container: (!containers || isIn(el, containers)) && isInItsPlace(el, target.selector),
    tag: el.localName,
    id: text(attribute(el, "id")),
    field: text(attribute(el, "name")),
    type: el.localName === "input" || el.localName === "button" ? el.type : "",
    choice: sends ? text(attribute(el, "value")) : "",
    classes: [...el.classList].slice(0, 12).map(text),
    form: text(formOf(el)),
    containers: containersOf(parentOf(el)),
    heading: headingOf(el),
    record: record ? memo("prose", record, () => prose(record, 160)) : "",
    card: target.selector || target.or_selector ? cardOf(el) : "",
    nearby: nearby(el),
    path: pathOf(el),
    box: [box.x + scrollX, box.y + scrollY, box.width, box.height].map(Math.round),
    ...signsOf(el, target),
  };
}

export function pageOf() {
  const headings = withRole("heading");
  const first = headings.find((el) => el.localName === "h1" && isVisible(el)) ?? headings.find(isVisible);
  return { title: cut(tidy(document.title), 200), heading: first ? cut(nameFor(first), 120) : "" };
}

// Whether a neighbour's name may be stored as text. It must be in the same bar, form or row, and have no "@" or digit.
function standsBeside(peer, el) {
  const around = (each) => closest(each, BAR) ?? closest(each, `${RECORD},form,dialog,[role=dialog]`);
  const listed =
    !inside(peer, `${BAR},form`) && roleOf(peer) !== "button" && [peer, ...ancestors(peer)].slice(0, 4).some(isEntry);
  return around(peer) === around(el) && !listed && !/[@\d]/.test(nameFor(peer));
}

export function fingerprint(el, target) {
  const role = roleOf(el);
  const nameFor = (each) => knownAs(each, target);
  const sameMarkup = (each) =>
    each.localName === el.localName && each.classList[0] === el.classList[0] && hasOwnText(each);
  const kin = withRole(role).filter(
    (each) => each === el || role !== "generic" || sameMarkup(each) || isControl(each, role),
  );
  const at = kin.indexOf(el);
  const from = Math.max(0, at - NEAREST_PEERS / 2);
  const to = from + NEAREST_PEERS;
  const peers = kin.slice(from, to).filter((each) => each !== el);
  const own = nameFor(el).toLowerCase();
  const rest = [...kin.slice(0, from), ...kin.slice(to)];
  if (own) peers.push(...rest.filter((each) => nameFor(each).toLowerCase().includes(own)).slice(0, ALIKE_PEERS));
  const counts = (each) => nameFor(each) !== nameFor(el) || reachability(each) === PLAIN;
  // Hidden controls are listed too, so that one which appears later is not taken for the renamed target.
  const names = (list) => list.filter(counts).map((each) => cut(nameFor(each), 100));
  const close = kin
    .slice(Math.max(0, at - CLOSE_PEERS), at + CLOSE_PEERS + 1)
    .filter((each) => each !== el && standsBeside(each, el));
  return {
    element: describe(el, target),
    page: pageOf(),
    more_peers: rest.length > 0,
    has_a_glyph: hasAGlyph(el),
    peers: names(close),
    far_peers: names(peers.filter((each) => !close.includes(each))),
  };
}
