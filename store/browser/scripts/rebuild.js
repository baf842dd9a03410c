// Builds the page of a trace's snapshot in an empty document. None of that page's code runs.

export async function rebuild(json) {
  const MARK = "__playwright_";
  const SVG = "http://www.w3.org/2000/svg";
  const HTML = "http://www.w3.org/1999/xhtml";
  const loading = [];
  const afterwards = [];

  // Elements that run code, load another document or open a connection are left out.
  const isLeftOut = (tag, attributes) =>
    /^(script|noscript|object|embed|frame)$/i.test(tag) ||
    (tag === "META" && "http-equiv" in attributes) ||
    (tag === "LINK" && !/^stylesheet$/i.test(attributes.rel ?? ""));

  function setState(el, name, value) {
    if (name === "value_" && !/^(password|file)$/.test(el.type)) el.value = value;
    if (name === "checked_") el.checked = value === "true";
    if (name === "selected_") el.selected = value === "true";
    if (name === "dialog_open_" && value === "modal")
      afterwards.push(() => {
        el.close();
        el.showModal();
      });
    if (name === "popover_open_") afterwards.push(() => el.showPopover());
    if (name === "scroll_top_") afterwards.push(() => (el.scrollTop = Number(value)));
    if (name === "custom_elements__") {
      for (const each of value.split(",")) customElements.define(each, class extends HTMLElement {});
    }
  }

  function add(parent, node, namespace) {
    if (typeof node === "string") return parent.append(node);
    const [tag, attributes, ...children] = node;
    if (isLeftOut(tag, attributes)) return;
    if (`${MARK}style_sheet_` in attributes) {
      const sheet = new CSSStyleSheet();
      sheet.replaceSync(attributes[`${MARK}style_sheet_`]);
      return parent.getRootNode().adoptedStyleSheets.push(sheet);
    }

    const own = tag === "svg" ? SVG : namespace;
    let el;
    if (`${MARK}shadow_root_` in attributes) {
      el = parent.attachShadow({ mode: "open" });
    } else {
      el = document.createElementNS(own, own === SVG ? tag : tag.toLowerCase());
      for (const [name, value] of Object.entries(attributes)) {
        const loadsSomething = /^(src|srcset|srcdoc)$/.test(name) && tag !== "IMG";
        if (!loadsSomething && !name.startsWith("on")) tolerating(() => el.setAttribute(name, value));
      }
      if (tag === "LINK" && attributes.href && !("disabled" in attributes)) {
        loading.push(
          new Promise((done) => {
            for (const type of ["load", "error"]) el.addEventListener(type, done);
          }),
        );
      }
      parent.append(el);
    }
    for (const child of children) tolerating(() => add(el, child, tag === "foreignObject" ? HTML : own));
    for (const [name, value] of Object.entries(attributes)) {
      if (name.startsWith(MARK)) tolerating(() => setState(el, name.slice(MARK.length), value));
    }
  }

  // A parser accepts names that the DOM refuses. One such node must not cost the whole page.
  function tolerating(work) {
    try {
      work();
    } catch {}
  }

  document.documentElement.remove();
  add(document, JSON.parse(json), HTML);
  await Promise.race([Promise.all(loading), new Promise((done) => setTimeout(done, 5000))]);
  afterwards.forEach(tolerating);
  for (const animation of document.getAnimations()) tolerating(() => animation.finish());
}
