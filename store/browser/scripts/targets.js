// The targets that a person could write for an element, for the recorder and for `store fix`.

import { pointOn } from "./aim.js";
import { ancestors, CONTROLS, is, parentOf, roleOf, tidy } from "./aria.js";
import { FIELD } from "./calls.js";
import {
  classSelectors,
  describe,
  hasClassLike,
  hasOwnText,
  lastingTexts,
  PASSING,
  RECORD,
  selectorOf,
} from "./describe.js";
import { ANY_NUMBER, isIn, match } from "./match.js";
import { byCss } from "./select.js";
import { visibleText } from "./text.js";

function cssPath(el) {
  const parent = parentOf(el);
  const own = selectorOf(el);
  if (own && byCss(own).length === 1) return own;
  if (!parent) return el.localName;
  const host = el.parentNode.host;
  const place = [...el.parentNode.childNodes].filter((node) => node.localName === el.localName).indexOf(el) + 1;
  return `${cssPath(host ?? el.parentElement)}${host ? " >> " : " > "}${CSS.escape(el.localName)}:nth-of-type(${place})`;
}

// Replaces live counts with ANY_NUMBER, as in "Inbox (3)" or a badge. Any other number may name a record, and stays.
function withLiveCounts(el, text) {
  const isBadge = (part) => part.localName === "sup" || hasClassLike(part, /badge|count|pill|unread/i);
  const counts = [...el.querySelectorAll("*")].filter(isBadge).map(visibleText);
  return text.replace(/\d+(?:[.,]\d+)*\+?/g, (number, at) =>
    counts.includes(number) || (text[at - 1] === "(" && text.slice(at + number.length) === ")") ? ANY_NUMBER : number,
  );
}

// XPath selectors for an element in a card without a role. Each starts at a stable text in the card.
function besideText(el) {
  return [...ancestors(el)].slice(0, 4).flatMap((card) =>
    lastingTexts(card)
      .slice(0, 2)
      .flatMap((text) => {
        const anchor =
          !text.includes('"') &&
          [...card.querySelectorAll("*")].find((each) => tidy(each.textContent) === text && hasOwnText(each));
        const up = anchor && "/..".repeat([...ancestors(anchor)].indexOf(card) + 1);
        return anchor ? [`xpath=//*[text()[normalize-space()="${text}"]]${up}//*[local-name()="${el.localName}"]`] : [];
      }),
  );
}

// Each selector that `targetsFor` tries has a single part.
const asPart = (own) => (own.startsWith("xpath=") ? { kind: "xpath", path: own.slice(6) } : { kind: "css", css: own });

// Up to three targets that match only this element in this frame, the plainest first, and then a CSS path as a
// fallback.
export function targetsFor(el, action) {
  const { role, name, containers, test_id, selector, written_href } = describe(el);
  const usable = (text) =>
    text && text.length <= 100 && !PASSING.test(text) ? [...new Set([withLiveCounts(el, text), text])] : [];
  const isField = is(el, FIELD) || !!el.editContext;
  const ownName = role !== "generic" || is(el, "[aria-label],[title]") ? name : "";
  const names = (ownName.length > 100 && !ownName.endsWith("…") ? [ownName] : usable(ownName)).map((name) => ({
    role,
    name,
  }));
  const texts = (isField ? [] : usable(visibleText(el))).map((text) => ({ text }));
  const inner = isField
    ? []
    : lastingTexts(el)
        .slice(0, 1)
        .map((text) => ({ text }));
  const row = [...ancestors(el)].find((at) => is(at, RECORD) && roleOf(at) !== "generic");
  const places = [
    ...containers,
    ...(row ? lastingTexts(row).map((has_text) => ({ role: roleOf(row), has_text })) : []),
  ];
  const placed = (targets) => [
    ...targets,
    ...targets.flatMap((target) => places.map((within) => ({ ...target, within }))),
  ];
  const base = names.at(-1) ?? { role };
  const by = (selectors) => selectors.map((selector) => ({ ...base, selector }));
  const marks = [
    test_id && { test_id },
    written_href && !/[?#]/.test(written_href) && { href: written_href },
    selector && { selector },
  ];
  const targets = [
    ...placed(names),
    ...(names.length ? [] : placed(texts)),
    ...marks.filter(Boolean).map((mark) => ({ ...base, ...mark })),
    ...(CONTROLS.has(role) ? [] : placed(inner)),
    ...placed(by(classSelectors(el))),
    ...(CONTROLS.has(role) ? places.map((within) => ({ role, within })) : []),
    ...by(besideText(el)),
  ];
  const alone = (target) => {
    const { found } = match({ ...target, selector: target.selector && [asPart(target.selector)] }, action);
    return (
      found.length === 1 &&
      (found[0] === el || (target.text && isIn(found[0], new Set([el])) && !!pointOn(found[0]).point))
    );
  };
  const good = [];
  for (const target of targets) if (good.length < 3 && alone(target)) good.push(target);
  return [...good, { ...base, selector: cssPath(el) }];
}
