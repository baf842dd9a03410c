// What a search for an edit can work with: what may reveal a control, and what lies in the way.

import { pointOn, wholeCover } from "./aim.js";
import { ancestors, attribute, everything, is, isControl, isVisible, roleOf } from "./aria.js";
import { FIELD } from "./calls.js";
import { describe, HEADING, prose } from "./describe.js";
import { leavesThePage } from "./entries.js";
import {
  ABSENT,
  all,
  BLOCKED,
  containersFor,
  hiddenMatches,
  inViewport,
  isDisabled,
  isIn,
  match,
  nameFor,
  PLAIN,
  reachability,
} from "./match.js";
import { filledForms, isSubmit } from "./signs.js";
import { targetsFor } from "./targets.js";
import { visibleText } from "./text.js";

export const DIALOG = "dialog,[role=dialog],[role=alertdialog]";
const MAX_OPENERS = 300;
const DECLARES =
  "[aria-haspopup]:not([aria-haspopup=false]),[aria-expanded],[aria-controls],[role=tab],summary," +
  "[popovertarget],[commandfor],[data-toggle],[data-bs-toggle]";

export const shownDialogs = () =>
  [...document.querySelectorAll(DIALOG)].filter((el) => isVisible(el) && reachability(el) < BLOCKED);
const isShownControl = (el) => isControl(el, roleOf(el)) && reachability(el) === PLAIN && !isDisabled(el);
export const controlsIn = (whole) => everything(whole).filter(isShownControl).slice(0, 50);

// The dialogs that were open at the last action.
let dialogsBefore = new WeakSet();
export const noteDialogs = () => {
  dialogsBefore = new WeakSet(shownDialogs());
};
export const newDialog = () => shownDialogs().findLast((el) => !dialogsBefore.has(el));

// Describes a dialog by its name, its heading or its first words, whichever first has a letter.
export function dialogInWords(dialog) {
  const texts = [nameFor(dialog), ...[...dialog.querySelectorAll(HEADING)].map(visibleText), prose(dialog, 120)];
  return texts.find((text) => /\p{L}/u.test(text)) ?? "a dialog";
}

// Whether a click on the element might reveal other controls. A link to another page does not. The submit button of a
// form that the task has filled may, since the form can have a second page.
function mayReveal(el) {
  if (
    leavesThePage(el) &&
    !is(el, "[aria-haspopup],[aria-expanded],[role=tab],[data-target],[data-bs-target],[data-toggle=dropdown]")
  )
    return false;
  if (is(el, DECLARES)) return !takesInput(el);
  if (roleOf(el) === "link") return /^(#|javascript:)/i.test(attribute(el, "href"));
  return (
    /^(button|generic|menuitem|treeitem)$/.test(roleOf(el)) &&
    !takesInput(el) &&
    (!isSubmit(el) || filledForms.has(el.form))
  );
}
const takesInput = (el) => is(el, `${FIELD},[role=checkbox],[role=switch],[role=radio]`) && roleOf(el) !== "button";

function controlledBy(el) {
  if (el.localName === "summary") return [el.parentElement];
  const ids = [attribute(el, "aria-controls"), attribute(el, "popovertarget"), attribute(el, "href").replace(/^#/, "")];
  const named = ids
    .join(" ")
    .split(/\s+/)
    .map((id) => id && el.getRootNode().getElementById(id));
  return [...named, el.nextElementSibling].filter(Boolean);
}

// Returns the element to hover over so that CSS may show `hidden`: the nearest visible box around it, or a part of that
// box that a target can name by more than its position.
function hoverPlaceOf(hidden) {
  const box = [...ancestors(hidden)].slice(0, 6).find(isVisible);
  if (!box || is(box, "html,body,main") || controlsIn(box).length > 8) return null;
  const parts = [...[...box.querySelectorAll(HEADING)].filter(isVisible), ...controlsIn(box)].slice(0, 4);
  return parts.find((el) => targetsFor(el, "hover").length > 1) ?? box;
}

// Where the target names a row, its control may be one of the hidden ones there, under a new name.
const hiddenControlsIn = (rows) =>
  [...rows]
    .flatMap((row) => everything(row))
    .filter((el) => isControl(el, roleOf(el)) && reachability(el) === ABSENT && !is(el, "input[type=hidden]"));
export function surroundings({ target }) {
  const hidden = target ? hiddenMatches(target) : [];
  const holdsTarget = (el) =>
    hidden.some((each) => isIn(each, new Set(controlledBy(el))) || controlledBy(el).includes(each));
  const candidates = all().filter((el) => mayReveal(el) && isShownControl(el));
  const containers = target?.within && containersFor(target.within);
  const rank = (el) =>
    (containers && isIn(el, containers) ? 4 : 0) + (holdsTarget(el) ? 2 : 0) + (is(el, DECLARES) ? 1 : 0);
  const ranks = new Map(candidates.map((el) => [el, rank(el)]));
  const openers = candidates
    .sort((a, b) => ranks.get(b) - ranks.get(a))
    .slice(0, MAX_OPENERS)
    .map((el) => ({
      element: describe(el, { within: target?.within }),
      declared: is(el, DECLARES),
      holds_target: holdsTarget(el),
      is_open: is(el, "[aria-expanded=true],[aria-selected=true],details[open] > summary"),
    }));
  const mayBeIt = hidden.length || !target?.within?.has_text ? hidden : hiddenControlsIn(containers ?? []);
  for (const el of new Set(mayBeIt.slice(0, 5).map(hoverPlaceOf).filter(Boolean))) {
    openers.push({
      element: describe(el, { within: target.within }),
      declared: !hidden.length,
      holds_target: !!hidden.length,
      by_hover: true,
    });
  }
  const dialog = newDialog();
  const cover = target && coverOver(target);
  const described = (whole) => (whole ? controlsIn(whole).map((el) => describe(el)) : []);
  return {
    openers,
    in_dialog: described(dialog),
    is_covered: !!cover,
    in_cover: cover ? waysPast(cover).map((el) => describe(el)) : [],
    is_framed: !!cover && (is(cover, "iframe") || !!cover.querySelector("iframe")),
  };
}

// The controls that might close a cover. A backdrop has none of its own, so then this lists the floating controls that
// the pointer still reaches, the topmost first.
function waysPast(cover) {
  const own = controlsIn(cover);
  if (own.length || is(cover, "iframe")) return own;
  const floats = (el) => [el, ...ancestors(el)].some((at) => Number(getComputedStyle(at).zIndex) > 0);
  return all()
    .filter((el) => isShownControl(el) && inViewport(el) && floats(el) && pointOn(el).point)
    .reverse()
    .slice(0, 50);
}

// What lies over the target. Where nothing matches it, a modal dialog may be what hides it.
function coverOver(target) {
  const { found } = match(target, "click");
  const modal = shownDialogs().findLast((el) => is(el, ":modal,[aria-modal=true]"));
  if (found.length !== 1) return modal ?? null;
  if (!inViewport(found[0])) found[0].scrollIntoView({ block: "center", behavior: "instant" });
  const { point, cover } = pointOn(found[0]);
  if (point) return null;
  const whole = cover && wholeCover(cover);
  // A backdrop is often the dialog's sibling, and has no controls of its own.
  return whole && whole !== document.documentElement && (controlsIn(whole).length || is(whole, "iframe"))
    ? whole
    : (shownDialogs().at(-1) ?? whole ?? null);
}
