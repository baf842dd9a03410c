// For the recorder. "21" is another date next month, so the steps check which month a calendar shows.

import { ancestors, attribute, closest, everything, is, isVisible, roleOf, sensitivity } from "./aria.js";
import { classesOf, HEADING, hasOwnText } from "./describe.js";
import { escaped, innermost, LETTER, nameFor, valueOf } from "./match.js";
import { deedOn, leaveOut, send } from "./record.js";
import { targetsFor } from "./targets.js";
import { visibleText } from "./text.js";

const DAY = /^(?:\p{L}{1,9}[.,]? )?(0?[1-9]|[12]\d|3[01])(?: .{1,20})?$/u; // "21", "Mon 21" or "21 $90"
const YEAR = /(?<!\d)(19|20)\d\d(?!\d)/;
const MONTH_IN_DIGITS = /(?<!\d)((19|20)\d\d ?[-./年년] ?[01]?\d|[01]?\d ?[-./] ?(19|20)\d\d)(?!\d)/;
const LANGUAGES = "en ar cs da de el es fi fr he hi hu id it ja ko nb nl pl pt ro ru sv th tr uk vi zh".split(" ");
const TITLE = `${HEADING},caption,legend,figcaption`;
const CALENDAR_LEVELS = 9; // how far above a day its calendar may begin

let monthNames = null;
function monthName() {
  if (!monthNames) {
    const languages = [document.documentElement.lang.match(/^[a-z]{2,3}\b/i)?.[0], navigator.language, ...LANGUAGES];
    const formats = languages.flatMap((language) =>
      /** @type {const} */ (["long", "short"]).map(
        (month) => new Intl.DateTimeFormat(language, { month, calendar: "gregory" }),
      ),
    );
    const names = formats.flatMap((format) =>
      Array.from({ length: 12 }, (_, month) => format.format(new Date(2000, month)).replace(/\.$/, "")),
    );
    const choices = [...new Set(names)].filter((name) => /\p{L}/u.test(name)).map(escaped);
    monthNames = new RegExp(`(?<!${LETTER})(${choices.join("|")})(?!${LETTER})`, "giu");
  }
  return monthNames;
}

const namesAMonth = (text) => MONTH_IN_DIGITS.test(text) || text.search(monthName()) >= 0;
// "March 2031", "Mar 10 – 16" or "2031年3月", but no sentence that has a month in it.
const isOnlyAMonth = (text) => namesAMonth(text) && !/\p{L}{3}/u.test(text.replace(monthName(), ""));

function dayOf(el) {
  const text = el.textContent.length < 200 && visibleText(el);
  return text ? Number(text.match(DAY)?.[1] ?? 0) : 0;
}

// The length of the longest sequence of consecutive day numbers inside an element.
function longestRunOfDays(box) {
  const days = new Set(everything(box).filter(hasOwnText).map(dayOf));
  let [longest, run] = [0, 0];
  for (let day = 1; day <= 31; day++) {
    run = days.has(day) ? run + 1 : 0;
    longest = Math.max(longest, run);
  }
  return longest;
}

const fieldValues = () =>
  new Map(
    [...document.querySelectorAll("input:not([type=hidden])")]
      .filter((el) => !sensitivity(el))
      .map((el) => [el, /** @type {HTMLInputElement} */ (el).value]),
  );

// Describes the calendar that the element is a day of. Returns null if it is not a day, or if its name has the month.
// `checks` become conditions on the month that is shown, or on both months if two are.
export function calendarAround(el) {
  if (!dayOf(el) || namesAMonth(nameFor(el)) || closest(el, "nav,[class*=paginat i],[class*=pager i]")) return null;
  const around = [...ancestors(el)].slice(0, CALENDAR_LEVELS).filter((at) => !is(at, "html"));
  const runs = around.slice(0, 5).map(longestRunOfDays);
  if (!runs.some((run) => run >= 4)) return null; // a week may span two months
  const isTheSameDay = (each) =>
    each.localName === el.localName && roleOf(each) === roleOf(el) && dayOf(each) === dayOf(el);
  const days = [
    el,
    ...everything(around.at(-1))
      .filter((each) => each !== el && isTheSameDay(each))
      .slice(0, 12),
  ];
  const checks = new Map(days.flatMap(monthChecksFor).map((check) => [JSON.stringify(check), check]));
  return { checks: [...checks.values()], isAWholeMonth: runs.some((run) => run >= 28), fields: fieldValues() };
}

// Builds conditions on the month, from a date in the day's attributes and from the nearest text that names a month.
function monthChecksFor(day) {
  const [, cell, ...outer] = [day, ...ancestors(day)].slice(0, CALENDAR_LEVELS).filter((at) => !is(at, "html,body"));
  const checks = [day, cell].filter(Boolean).flatMap(checksOfMarkup);
  for (const at of [day, cell, ...outer].filter(Boolean)) {
    const own = outer.includes(at) ? checksOfMarkup(at) : [];
    const found = own.length ? own : checksBeside(at);
    if (found.length) return [...checks, ...found];
  }
  return checks;
}

const expectingVisible = (selector) => ({ action: "expect_visible", targets: [{ selector }] });

/** @returns {object[]} */
function checksOfMarkup(el) {
  const attributes = [...el.attributes].filter(
    ({ name, value }) => /^(aria-label|title|datetime|data-[\w-]+)$/.test(name) && value.length <= 80,
  );
  const saysTheMonth = ({ name, value }) =>
    (name.endsWith("month") && /\w/.test(value) && !/true|false/.test(value)) ||
    (/date|time|day/.test(name) && /^\d{8,13}$/.test(value)) ||
    (namesAMonth(value) && (!name.startsWith("data-") || YEAR.test(value)));
  if (attributes.some(saysTheMonth)) {
    const marks = attributes.filter((each) => saysTheMonth(each) || each.name.endsWith("year"));
    return [
      expectingVisible(marks.map(({ name, value }) => `[${name}="${value.replace(/["\\]/g, "\\$&")}"]`).join("")),
    ];
  }
  const name = roleOf(el) !== "generic" && attribute(el, "aria-labelledby") ? nameFor(el) : "";
  return namesAMonth(name) ? [{ action: "expect_visible", targets: [{ role: roleOf(el), name }] }] : [];
}

// Builds conditions from the nearest sibling that shows a month. Earlier siblings are searched first.
function checksBeside(el) {
  const siblings = [...el.parentNode.childNodes].filter((node) => node.nodeType === Node.ELEMENT_NODE);
  const place = siblings.indexOf(el);
  for (const sibling of [
    ...siblings.slice(0, place).reverse().slice(0, 40),
    ...siblings.slice(place + 1, place + 40),
  ]) {
    const parts = [sibling, ...everything(sibling).slice(0, 200)].filter(isVisible);
    const shown = (part) =>
      is(part, "select,input") ? valueOf(part) : part.querySelector("select") ? "" : visibleText(part);
    const saysTheMonth = (part, text = shown(part)) =>
      text.length <= 80 &&
      !is(part, "input") &&
      (isOnlyAMonth(text) || (is(part, TITLE) && namesAMonth(text) && YEAR.test(text)));
    if (!parts.some((part) => saysTheMonth(part))) continue;
    // A month and its year may stand apart, in lists or fields too.
    const isAYear = (part) => !sensitivity(part) && /^(19|20)\d\d\D?$/.test(shown(part));
    return innermost(parts.filter((part) => saysTheMonth(part) || isAYear(part))).map((part) =>
      checkOfTitle(part, shown(part)),
    );
  }
  return [];
}

// Builds a condition on a calendar's title. It includes the tag and class, because next month the same text may be on
// the link that leads back.
function checkOfTitle(el, text) {
  if (is(el, "select,input")) return { action: "expect_value", targets: targetsFor(el, "fill"), value: text };
  const [name] = classesOf(el);
  return {
    action: "expect_visible",
    targets: [{ selector: CSS.escape(el.localName) + (name ? `.${CSS.escape(name)}` : ""), text }],
  };
}

// Records a condition on the date that a click on a day put into a field. Call it once the page has reacted.
export function reportDate({ checks, isAWholeMonth, fields }) {
  const [field, value] = [...fieldValues()].find(([el, now]) => now && fields.get(el) !== now) ?? [];
  if (field && (checks.length || isAWholeMonth || YEAR.test(value)))
    send({ ...deedOn(field, "fill"), action: "expect_value", value });
  else if (!checks.length && isAWholeMonth)
    leaveOut("the month of a day that was picked. Check that a run picks the same date");
}
