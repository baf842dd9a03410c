// Which elements a target means.

// A page's own copy of a control, which nobody can see, is a match only if nothing else is.
const PLAIN = 0, CONCEALED = 1, BLOCKED = 2, ABSENT = 3;

// Answers that hold for one call, during which the page cannot change.
let memos = new Map();
function memo(kind, key, compute) {
  if (!memos.has(kind)) memos.set(kind, new Map());
  const known = memos.get(kind);
  if (!known.has(key)) known.set(key, compute());
  return known.get(key);
}
const all = () => memo("all", 0, everything);
const withRole = (role) => memo("roles", 0, () => Map.groupBy(all(), roleOf)).get(role) ?? [];
const nameFor = (el) => memo("name", el, () => labelOf(el, roleOf(el)));
const inside = (el, selector) =>
  !!el && memo(selector, el, () => is(el, selector) || inside(parentOf(el), selector));

function standing(el) {
  if (!isVisible(el)) return ABSENT;
  const modal = memo("modal", 0, () => document.querySelector(":modal"));
  if (inside(el, "[inert]") || (modal && !inside(el, ":modal"))) return BLOCKED;
  if (inside(el, "[aria-hidden=true]")) {
    const dialogs = () => [...withRole("dialog"), ...withRole("alertdialog")].some(isVisible);
    return memo("dialog", 0, dialogs) ? BLOCKED : CONTROLS.has(roleOf(el)) ? ABSENT : CONCEALED;
  }
  // These are often made invisible, with a styled label drawn over them.
  if (el.localName === "input" && /^(checkbox|radio|file)$/.test(el.type)) return PLAIN;
  const box = el.getBoundingClientRect();
  const leftOfPage = box.right + scrollX < 0 && document.dir !== "rtl" && !inScrolledBox(el);
  const abovePage = box.bottom + scrollY < 0 && !inScrolledBox(el);
  const speck = box.width > 0 && box.width < 2 && box.height < 2;
  return leftOfPage || abovePage || speck || !el.checkVisibility({ opacityProperty: true }) ? CONCEALED : PLAIN;
}

const inScrolledBox = (el) =>
  [...ancestors(el)].some((at) => at !== document.scrollingElement && (at.scrollTop || at.scrollLeft));

function inViewport(el) {
  const box = el.getBoundingClientRect();
  const overlaps = (area) =>
    box.right > area.left && box.left < area.right && box.bottom > area.top && box.top < area.bottom;
  if (!overlaps({ left: 0, top: 0, right: innerWidth, bottom: innerHeight })) return false;
  const clips = (at) => memo("clips", at, () => at !== document.body && at !== document.documentElement &&
    /auto|scroll/.test(getComputedStyle(at).overflow));
  return [...ancestors(el)].every((at) => !clips(at) || overlaps(at.getBoundingClientRect()));
}

// innerText stops at a shadow root, and leaves out the words on an <input> button.
function visibleText(root) {
  if (!root || !isRendered(root)) return "";
  const own = (el) => (isRendered(el) ? (el.innerText ?? el.textContent) : "");
  const parts = [own(root)];
  for (const el of [root, ...everything(root), ...(root.shadowRoot ? everything(root.shadowRoot) : [])]) {
    if (el.localName === "input" && /^(submit|button|reset)$/.test(el.type) && isRendered(el)) parts.push(el.value);
    for (const node of el.shadowRoot && isRendered(el) ? el.shadowRoot.childNodes : []) {
      parts.push(node.nodeType === Node.TEXT_NODE ? node.data : node.nodeType === Node.ELEMENT_NODE ? own(node) : "");
    }
  }
  return tidy(parts.join(" "));
}

// "Invoice 17" must not pick the row of "Invoice 170".
function hasPhrase(text, phrase) {
  const letter = /[0-9a-z\u00c0-\u024f\u0370-\u04ff]/;
  const joins = (a, b) => letter.test(a ?? "") && letter.test(b ?? "");
  for (let at = text.indexOf(phrase); at >= 0; at = text.indexOf(phrase, at + 1)) {
    if (!joins(text[at - 1], phrase[0]) && !joins(phrase.at(-1), text[at + phrase.length])) return true;
  }
  return false;
}

// Of nested containers with the text, the innermost is meant.
function containersFor(within) {
  const name = within.name && cut(tidy(within.name), 500);
  const phrase = within.has_text && tidy(within.has_text).toLowerCase();
  const found = withRole(within.role).filter(
    (el) => (!name || nameFor(el) === name) && isRendered(el) &&
      (!phrase || hasPhrase(visibleText(el).toLowerCase(), phrase)),
  );
  const outer = new Set(phrase ? found.flatMap((el) => [...ancestors(el)]) : []);
  return new Set(found.filter((el) => !outer.has(el)));
}

const isIn = (el, containers) => [...ancestors(el)].some((at) => containers.has(at));
const testIdOf = (el) =>
  attribute(el, "data-testid") || attribute(el, "data-test-id") || attribute(el, "data-test") ||
  attribute(el, "data-qa") || attribute(el, "data-cy");

function resolved(href) {
  const url = URL.parse(href, document.baseURI);
  if (url) url.username = url.password = "";
  return url;
}

// An empty query value in a target stands for any value.
function leadsTo(el, href) {
  if (!el.hasAttribute("href")) return false;
  const have = resolved(attribute(el, "href")), want = resolved(href);
  if (!have || !want) return attribute(el, "href") === href;
  for (const [key, value] of [...want.searchParams]) {
    if (value === "" && have.searchParams.has(key)) want.searchParams.set(key, have.searchParams.get(key));
  }
  const form = (url) => `${url.href.split(/[?#]/)[0]}?${url.searchParams}${want.hash && url.hash}`;
  return form(have) === form(want);
}

// CSS or XPath. ">>" goes on inside the elements found so far, and their shadow roots.
function select(selector) {
  let roots = [document];
  for (const part of selector.split(/\s+>>\s+/)) {
    const found = new Set();
    for (const root of roots) {
      if (/^(xpath=|\(*\/)/.test(part)) {
        const result = document.evaluate(part.replace(/^xpath=/, ""), root, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
        for (let i = 0; i < result.snapshotLength; i++) found.add(result.snapshotItem(i));
      } else {
        const hosts = (root === document ? all() : [root, ...everything(root)]).filter((el) => el.shadowRoot);
        for (const scope of [root, ...hosts.map((host) => host.shadowRoot)]) {
          for (const el of scope.querySelectorAll(part.replace(/^css=/, ""))) found.add(el);
        }
      }
    }
    roots = [...found].filter((node) => node.nodeType === Node.ELEMENT_NODE);
  }
  return roots;
}

function match(target, action) {
  const name = target.name && cut(tidy(target.name), 500);
  const byNameAlone = !target.role && !target.selector && !target.test_id;
  const acts = action && action !== "read" && action !== "hover";
  const containers = target.within && containersFor(target.within);
  const pool = target.selector ? select(target.selector) : target.role ? withRole(target.role) : all();
  let found = pool.filter((el) => {
    if (target.test_id && testIdOf(el) !== target.test_id) return false;
    if (target.href && !leadsTo(el, target.href)) return false;
    if (containers && !isIn(el, containers)) return false;
    const role = roleOf(el);
    if (target.role && role !== target.role) return false;
    // A bare name means a control, or what the page itself names: never any box around the words.
    const vague = !target.selector && !target.test_id && (role === "generic" || (byNameAlone && acts));
    if (vague && !attribute(el, "aria-label") && !isControl(el, role)) return false;
    return (!name || nameFor(el) === name) && (!target.in_viewport || inViewport(el));
  });
  const rank = (el) => (action === "upload" && el.type === "file" ? Math.min(standing(el), CONCEALED) : standing(el));
  const ranked = Map.groupBy(found, rank);
  const level = [PLAIN, CONCEALED, BLOCKED].find((each) => ranked.has(each)) ?? ABSENT;
  found = level === ABSENT ? [] : ranked.get(level);
  if (byNameAlone && found.length > 1) {
    // A cell, its button and the button's icon can share a name. They are one thing.
    const controls = new Set(found.filter((el) => CONTROLS.has(roleOf(el))));
    found = found.filter((el) => controls.has(el) || !isIn(el, controls));
    const outer = new Set(found.flatMap((el) => [...ancestors(el)]));
    found = found.filter((el) => controls.has(el) || !outer.has(el));
  }
  return { level, found };
}

const isDisabled = (el) => is(el, ":disabled") || inside(el, "[aria-disabled=true]");

function valueOf(el) {
  if (el.localName === "select") return [...el.selectedOptions].map((option) => tidy(option.label)).join(", ");
  return el.localName === "input" || el.localName === "textarea" ? el.value.toWellFormed() : visibleText(el);
}
