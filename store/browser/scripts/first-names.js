// Names as the first release computed them. FROZEN: stored targets have such names, and must keep matching.

const firstNameOf = (() => {
  function nameOf(el, role) {
    const text = alternative(el, { seen: new Set(), top: el, content: NAMED_BY_CONTENT.has(role) });
    return cut(tidy(text), 500);
  }

  // An element without a role has no accessible name, so a person knows it by its text.
  function labelOf(el, role) {
    const name = nameOf(el, role);
    if (name || role !== "generic" || el.isContentEditable) return name;
    return cut(tidy(contentOf(el, { seen: new Set([el]), top: el, content: true })), 500);
  }

  function alternative(el, walk) {
    if (walk.seen.has(el) || NO_TEXT.has(el.localName)) return "";
    const inner = el !== walk.top;
    if (inner && !walk.hidden && (attribute(el, "aria-hidden") === "true" || !isRendered(el))) return "";
    const labelledBy = walk.referenced ? "" : attribute(el, "aria-labelledby");
    if (labelledBy) {
      const labels = labelledBy.split(/\s+/).map((id) => el.getRootNode().getElementById(id));
      const text = referenced(labels.filter(Boolean), { ...walk, referenced: true });
      if (text.trim()) return text;
    }
    walk.seen.add(el);
    const value = inner ? embeddedValue(el) : null;
    if (value !== null) return value;
    const label = attribute(el, "aria-label");
    if (label.trim()) return label;
    const native = nativeName(el, walk);
    if (native !== null) return native;
    const content = inner || walk.content || el.localName === "summary" ? contentOf(el, walk) : "";
    return (inner ? content : content.trim()) || attribute(el, "title");
  }

  function referenced(labels, walk) {
    const texts = labels.map((label) => alternative(label, { ...walk, content: true, hidden: !isRendered(label) }));
    return texts.filter(Boolean).join(" ");
  }

  function embeddedValue(el) {
    if (el.localName === "select") return [...el.selectedOptions].map((option) => option.label).join(" ");
    if (el.localName !== "textarea" && el.localName !== "input") return null;
    if (sensitivity(el)) return "";
    return /^(textbox|searchbox|combobox|spinbutton|slider)$/.test(roleOf(el)) ? el.value : null;
  }

  function nativeName(el, walk) {
    const tag = el.localName;
    if (tag === "input" && /^(submit|reset|button)$/.test(el.type)) {
      return el.value.trim() || { submit: "Submit", reset: "Reset" }[el.type] || el.title;
    }
    if (tag === "input" || tag === "textarea" || tag === "select" || tag === "button" || tag === "output") {
      const labels = walk.referenced ? [] : labelsOf(el);
      if (labels.length) return referenced(labels, walk);
      if (tag === "button" || tag === "output") return null;
      if (el.type === "image") return el.alt || el.title || "Submit";
      return el.type === "file" ? "Choose File" : el.title || attribute(el, "placeholder");
    }
    if (tag === "img" || tag === "area") return attribute(el, "alt").trim() || attribute(el, "title");
    const caption = Object.hasOwn(CAPTION_TAG, tag) && el.querySelector(`:scope > ${CAPTION_TAG[tag]}`);
    return caption ? referenced([caption], walk) : null;
  }

  function contentOf(el, walk) {
    let text = generated(el, "::before");
    const slotted = el.localName === "slot" ? el.assignedNodes() : [];
    for (const node of slotted.length ? slotted : (el.shadowRoot ?? el).childNodes) {
      if (node.nodeType === Node.TEXT_NODE) text += node.data;
      else if (node.nodeType === Node.ELEMENT_NODE) {
        const gap = node.localName === "br" || getComputedStyle(node).display !== "inline" ? " " : "";
        text += gap + alternative(node, walk) + gap;
      }
    }
    return text + generated(el, "::after");
  }

  return labelOf;
})();
