// What the driver may ask of a frame. Nothing here changes the page's own state.

const MAX_ELEMENTS = 20000;
const FIELD = "input,textarea,select,[contenteditable]";
let lastChange = null, marks = [], badges = [];

const hasOwnText = (el) => [...el.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());

const calls = {
  find({ target, action }) {
    if (document.readyState === "loading") return null; // a twin may not be parsed yet
    const { level, found } = match(target, action);
    return { level, refs: found.map(refOf), fingerprint: found.length === 1 ? fingerprint(found[0]) : null };
  },

  observe({ target }) {
    const containers = target.within && containersFor(target.within);
    const wanted = (el, role) =>
      isControl(el, role) || (role !== "generic" && (target.role ? role === target.role : /heading|status|alert/.test(role))) ||
      ((target.selector || target.test_id) && (testIdOf(el) || (!el.firstElementChild && el.textContent.trim() && !closest(el, "a,button,label"))));
    const found = all().filter((el) => wanted(el, roleOf(el)) && standing(el) === PLAIN);
    const elements = found.slice(0, MAX_ELEMENTS).map((el) => describe(el, containers));
    return { page: pageOf(), elements, cut_short: found.length > MAX_ELEMENTS };
  },

  inspect({ ref, target }) {
    const el = nodeOf(ref);
    return el && standing(el) < BLOCKED ? describe(el, target.within && containersFor(target.within)) : null;
  },

  // Asked by Playwright each time it resolves the element that it is about to act on.
  resolve({ ref, target, action, same_node }) {
    let el = nodeOf(ref);
    if (!el || (target.name && nameFor(el) !== cut(tidy(target.name), 500))) {
      const { found } = same_node ? { found: [] } : match(target, action);
      el = found.length === 1 ? found[0] : null;
    }
    return el && (action === "hover" || !isDisabled(el)) ? [el] : [];
  },

  read({ ref }) {
    const el = nodeOf(ref);
    return el && { value: valueOf(el) };
  },

  text({ within }) {
    if (document.readyState === "loading") return null;
    return (within ? [...containersFor(within)] : [document.body]).map(visibleText);
  },

  // A control's words are left out: they are what a site renames, and an expect is never repaired.
  passages() {
    const CONTROL = "a,button,label,select,textarea,option,nav,time,[role=button],[role=link],[role=tab],[role=menuitem]";
    const roleAround = (el) => [el, ...ancestors(el)].map(roleOf).find((role) => /^(status|alert|heading)$/.test(role));
    const passages = all().filter((el) => hasOwnText(el) && !inside(el, CONTROL) && standing(el) === PLAIN).slice(0, 2000).flatMap((el) => {
      const parts = el.querySelector(CONTROL) ? [...el.childNodes].map((node) => node.data ?? "") : (el.innerText ?? "").split("\n");
      return parts.map((part) => [roleAround(el) ?? "text", tidy(part)]);
    });
    return { text: visibleText(document.body), passages };
  },

  states({ target }) {
    if (document.readyState === "loading") return null;
    const { level, found } = match(target, null);
    return (level === BLOCKED && found.every((el) => inside(el, "[aria-hidden=true]")) ? [] : found).map((el, i) =>
      i > 1 ? {} : {
        values: [valueOf(el), ...(el.localName === "select" ? [el.value.toWellFormed()] : [])],
        checked: el.checked ?? (attribute(el, "aria-checked") || attribute(el, "aria-pressed")) === "true",
        editable: is(el, FIELD) && !isDisabled(el) && !el.readOnly,
      });
  },

  quiet({ milliseconds }) {
    if (lastChange === null) {
      lastChange = performance.now();
      const watch = { childList: true, subtree: true, attributeFilter: ["hidden", "disabled", "aria-label"] };
      new MutationObserver(() => (lastChange = performance.now())).observe(document, watch);
    }
    const busy = all().some(
      (el) => is(el, "[aria-busy=true],progress:not([value]),[role=progressbar]:not([aria-valuenow])") && isVisible(el),
    );
    return document.readyState === "complete" && !busy && performance.now() - lastChange >= milliseconds;
  },

  // Text that a picture could show. The engine says which holds a secret, so no page is told one.
  showing() {
    const textOf = (el) => {
      if (is(el, "input,textarea")) return `${el.value} ${el.placeholder}`;
      const pieces = el.childElementCount > 1 && !el.querySelector(":scope > * > *"); // a code, a box per digit
      return hasOwnText(el) || pieces ? el.textContent : "";
    };
    const shown = all().filter((el) => (sensitivity(el) || textOf(el).trim()) && isVisible(el));
    return shown.map((el) => [refOf(el), !!sensitivity(el), textOf(el).toWellFormed()]);
  },

  these: ({ refs }) => refs.map(nodeOf).filter(Boolean),

  // An animation draws the outline without touching the page's elements or styles.
  mark({ refs, numbers }) {
    marks.splice(0).forEach((mark) => mark.cancel());
    badges.splice(0).forEach((badge) => badge.remove());
    refs.forEach((ref, index) => {
      const el = nodeOf(ref);
      if (!el) return;
      if (index === 0 && !inViewport(el)) el.scrollIntoView({ block: "center", behavior: "instant" });
      const look = { outline: "3px solid #e6007a", outlineOffset: "2px" };
      marks.push(el.animate([look, look], { duration: 1e9 }));
      if (!numbers) return;
      const box = el.getBoundingClientRect(), badge = document.createElement("store-badge");
      badge.textContent = index + 1;
      badge.style.cssText = `position:absolute;z-index:2147483647;left:${box.x + scrollX - 14}px;` +
        `top:${box.y + scrollY - 14}px;padding:1px 6px;background:#e6007a;color:#fff;font:bold 14px sans-serif`;
      badges.push(document.documentElement.appendChild(badge));
    });
  },
};

function call(name, argument) {
  try {
    return calls[name](argument);
  } catch (error) {
    throw new Error(`unreadable page: ${error.message}`);
  } finally {
    memos = new Map();
    labelIndex = new Map();
  }
}
