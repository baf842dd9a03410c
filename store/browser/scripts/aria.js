// Roles and visibility, after HTML-AAM.

import { ROLES } from "./settings.js";

export const words = (text) => new Set(text.split(" "));
export const CONTROLS = words(
  "button checkbox combobox link listbox menuitem menuitemcheckbox menuitemradio option radio " +
    "searchbox slider spinbutton switch tab textbox treeitem",
);
const BY_TAG = new Map(
  Object.entries({
    article: "article",
    aside: "complementary",
    blockquote: "blockquote",
    button: "button",
    caption: "caption",
    code: "code",
    dd: "definition",
    del: "deletion",
    details: "group",
    dfn: "term",
    dialog: "dialog",
    dt: "term",
    em: "emphasis",
    fieldset: "group",
    figure: "figure",
    form: "form",
    h1: "heading",
    h2: "heading",
    h3: "heading",
    h4: "heading",
    h5: "heading",
    h6: "heading",
    hr: "separator",
    img: "img",
    ins: "insertion",
    li: "listitem",
    main: "main",
    math: "math",
    menu: "list",
    meter: "meter",
    nav: "navigation",
    ol: "list",
    optgroup: "group",
    option: "option",
    output: "status",
    p: "paragraph",
    progress: "progressbar",
    search: "search",
    strong: "strong",
    sub: "subscript",
    sup: "superscript",
    svg: "img",
    table: "table",
    tbody: "rowgroup",
    textarea: "textbox",
    tfoot: "rowgroup",
    thead: "rowgroup",
    time: "time",
    tr: "row",
    ul: "list",
  }),
);
const BY_INPUT_TYPE = {
  button: "button",
  checkbox: "checkbox",
  file: "button",
  image: "button",
  number: "spinbutton",
  radio: "radio",
  range: "slider",
  reset: "button",
  search: "searchbox",
  submit: "button",
};

export const tidy = (text) =>
  /^[!-~]+( [!-~]+)*$/.test(text)
    ? text
    : text
        .toWellFormed()
        .normalize("NFC")
        .replace(/[\ue000-\uf8ff\u00ad\u200b\ufeff]/g, "")
        // biome-ignore lint/suspicious/noControlCharactersInRegex: they count as white space
        .replace(/[\s\x00-\x1f\x85]+/g, " ")
        .trim();
// Shortens a text. The "…" lets the run notice a secret that was cut in half.
export const cut = (text, size) => (text.length > size ? `${text.slice(0, size).toWellFormed()}…` : text);
// A form's fields shadow its methods and properties, so ask the prototype.
export const attribute = (el, name) => Element.prototype.getAttribute.call(el, name) ?? "";
export const is = (el, selector) => Element.prototype.matches.call(el, selector);
export const closest = (el, selector) => Element.prototype.closest.call(el, selector);
export const childrenOf = (el) => [...Reflect.get(Element.prototype, "children", el)];
export const parentOf = (el) => el.assignedSlot ?? el.parentElement ?? el.parentNode?.host ?? null;

export function* ancestors(el) {
  for (let at = parentOf(el); at; at = parentOf(at)) yield at;
}

// Every element, in page order, through open shadow roots.
/** @param {Document | ShadowRoot | Element} root */
export function everything(root = document, found = []) {
  for (const el of root.querySelectorAll("*")) {
    found.push(el);
    if (el.shadowRoot) everything(el.shadowRoot, found);
  }
  return found;
}

export function roleOf(el) {
  const written = attribute(el, "role");
  for (const token of written ? written.toLowerCase().split(/\s+/) : []) {
    if (ROLES.has(token)) return token;
    if ((token === "none" || token === "presentation") && el.tabIndex < 0) return "generic";
  }
  const tag = el.localName;
  switch (tag) {
    case "a":
    case "area":
      return el.hasAttribute("href") ? "link" : "generic";
    case "input":
      return el.list && el.type !== "range" ? "combobox" : (BY_INPUT_TYPE[el.type] ?? "textbox");
    case "select":
      return el.multiple || el.size > 1 ? "listbox" : "combobox";
    case "img":
      return el.getAttribute("alt") === "" && !el.title ? "generic" : "img";
    case "section":
      return attribute(el, "aria-label") || attribute(el, "aria-labelledby") ? "region" : "generic";
    case "header":
    case "footer":
      if (closest(el, "article,aside,main,nav,section")) return "generic";
      return tag === "header" ? "banner" : "contentinfo";
    case "td":
      return /^(tree)?grid$/.test(closest(el, "table")?.role) ? "gridcell" : "cell";
    case "th":
      if (/^(row|col)/.test(el.scope)) return el.scope[0] === "r" ? "rowheader" : "columnheader";
      return el.parentElement?.querySelector(":scope > td") ? "rowheader" : "columnheader";
    default:
      return BY_TAG.get(tag) ?? "generic";
  }
}

export function sensitivity(el) {
  if (el.localName !== "input") return "";
  const hint = attribute(el, "autocomplete").toLowerCase();
  const names = `${el.name} ${el.id}`.toLowerCase();
  if (hint.includes("one-time-code") || /(^|[^a-z])t?otp([^a-z]|$)/.test(names)) return "one-time-code";
  if (/\bcc-/.test(hint) || /cv[cv]|(card|cc)[-_]?num/.test(names)) return "card";
  return el.type === "password" || hint.includes("-password") ? "password" : "";
}

export function isRendered(el) {
  if (el.checkVisibility({ visibilityProperty: true })) return true;
  const style = getComputedStyle(el);
  const parent = parentOf(el);
  return style.display === "contents" && style.visibility === "visible" && (!parent || isRendered(parent));
}

export function isVisible(el) {
  if (!isRendered(el)) return false;
  const box = el.getBoundingClientRect();
  if (box.width > 0 && box.height > 0) return true;
  if (el.editContext) return true; // a code editor draws its text elsewhere, and this has no size
  return getComputedStyle(el).display === "contents" && childrenOf(el).some(isVisible);
}

export function isControl(el, role) {
  if (CONTROLS.has(role) || el.localName === "summary") return true;
  if (el.localName === "label" && el.control && isVisible(el.control)) return false;
  if (el === document.body || el === document.documentElement) return false;
  if (is(el, "[onclick],[draggable=true],[tabindex]:not([tabindex^='-'])")) return true;
  if (el.isContentEditable && !el.parentElement?.isContentEditable) return true;
  const pointer = (node) => node && getComputedStyle(node).cursor === "pointer";
  return pointer(el) && !pointer(parentOf(el));
}
