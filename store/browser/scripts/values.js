// Whether a field holds what it was given. A mask may add punctuation, change the case, or write the
// same number another way. It may never make another number.

import { ancestors, attribute, tidy } from "./aria.js";

const folded = (text) =>
  tidy(text)
    .normalize("NFKC")
    .toUpperCase()
    .replace(/[\p{Pd}−]/gu, "-")
    .replaceAll("٫", ",")
    .replaceAll("٬", " ")
    .replace(/\p{Cf}/gu, "");
export const essence = (text) => folded(text).replace(/[^\p{L}\p{N}]/gu, "");
const digitCount = (text) => text.replace(/\P{Nd}/gu, "").length;

// The decimal mark of the language that the element is in.
function decimalMarkOf(el) {
  if (el.type === "number") return ".";
  const holder = [el, ...ancestors(el)].find((at) => attribute(at, "lang"));
  const language = holder && attribute(holder, "lang").match(/^[a-z]{2,3}(-[a-z]{2})?\b/i)?.[0];
  return folded((1.5).toLocaleString(language ?? undefined, { numberingSystem: "latn" }))[1];
}

// The number that these digits and marks are, with this decimal mark. Null if they are none.
function numberOf(figure, point) {
  const group = point === "." ? "[, '’]" : "[. '’]";
  const whole = `\\p{Nd}*|(?!0)\\p{Nd}{1,3}(?:${group}\\p{Nd}{2,3})*${group}\\p{Nd}{3}`; // India has groups of two
  const [, digits, decimals = ""] = figure.match(new RegExp(`^(${whole})(?:[${point}](\\p{Nd}*))?$`, "u")) ?? [];
  return digits === undefined
    ? null
    : `${digits.replace(/\P{Nd}/gu, "").replace(/^0+/, "")}.${decimals.replace(/0+$/, "")}`;
}

// A text that is one number, perhaps with a sign and a unit: "-1.250,50 €". Null for any other text.
// `readings` has its number for each decimal mark that fits. Both do in "1,250".
function amountIn(text) {
  const [, before, figure, after] =
    folded(text).match(/^(\P{Nd}*?)((?:(?<!\p{L})[.,])?\p{Nd}(?:[\p{Nd}., '’]*\p{Nd})?[.,]?)(\P{Nd}*)$/u) ?? [];
  if (!figure || (/\p{L}-$/u.test(before) && !/[.,]/.test(figure))) return null; // "AB-12" is a code
  const sign =
    before.includes("-") || /(?<![.,])-$/.test(figure + after) || (before.includes("(") && after.includes(")"))
      ? "-"
      : "";
  const numbers = [".", ","].map((point) => [point, numberOf(figure, point)]).filter(([, number]) => number);
  const readings = new Map(numbers.map(([point, number]) => [point, number === "." ? number : sign + number]));
  if (!readings.size) return null;
  const isAmbiguous = new Set(readings.values()).size > 1;
  const isAWholeNumber = !sign && !/[.,]/.test(figure);
  return { figure, readings, isAmbiguous, isAWholeNumber, unit: (before + after).replace(/[-+() ]/g, "") };
}

// Nobody knows whether the author of "1,250" meant a fraction, so the field must keep that comma.
// Where only the field's text is ambiguous, the page's language says what it means.
function isTheSameAmount(given, held, decimalMark) {
  if (given.isAmbiguous) {
    const firstMark = ({ figure }) => figure.match(/[.,]/)?.[0];
    return (
      firstMark(given) === firstMark(held) &&
      [...given.readings].some(([point, number]) => held.readings.get(point) === number)
    );
  }
  const [wanted] = given.readings.values();
  const [found] = held.readings.values();
  return wanted === (held.isAmbiguous ? held.readings.get(decimalMark) : found);
}

// Whether `text` has each of these characters, in this order.
function hasInOrder(characters, text) {
  let place = 0;
  for (const each of text) place += characters.startsWith(each, place) ? each.length : 0;
  return place === characters.length;
}

// A code, such as a card's number, may lose its spaces, hyphens and brackets. A point, a comma, a
// slash or a colon between digits has a meaning, so some separator must stay in its place.
function isTheSameCode(given, held, isAPhone) {
  const meaningful = digitCount(given) < 5 ? /[^\p{L}\p{N}]/u : /[.,/:]/;
  const placesOf = (text, separator) => {
    let place = 0;
    const parts = [...folded(text).matchAll(/([\p{L}\p{N}]+)([^\p{L}\p{N}]*)(?=(\p{N})?)/gu)];
    return parts.flatMap(([, part, gap, next]) => {
      place += part.length;
      return next && /\p{N}$/u.test(part) && separator.test(gap) ? [place] : [];
    });
  };
  const kept = new Set(placesOf(held, /./));
  const signs = folded(given).replace(
    /\s|(?<=\p{N})[-./(),:]+|(?<=\p{L})-(?=\p{N})|[./(),:]+(?=\p{N})|(?<=\) ?)-/gu,
    "",
  );
  const minuses = (text) => folded(text).match(/(?<![\p{L}\p{N})] ?)-\p{N}/gu)?.length ?? 0;
  return (
    essence(held) === essence(given) &&
    hasInOrder(signs, folded(held)) &&
    minuses(given) === minuses(held) &&
    (isAPhone || placesOf(given, meaningful).every((place) => kept.has(place)))
  );
}

export function isTheSameValue(given, held, el) {
  if (tidy(given) === tidy(held)) return true;
  const [wanted, found] = [amountIn(given), amountIn(held)];
  if (!given.trim()) return found ? [...found.readings.values()].includes(".") : !essence(held); // a cleared amount shows a zero
  // Pages also use type=tel for amounts, to get a keyboard of digits.
  const mayBeACode = !wanted || wanted.isAWholeNumber;
  const isAPhone = el.type === "tel" && mayBeACode && digitCount(given) >= 7;
  const withoutItsCountry = folded(held).match(/^\+\d{1,3}\b[ .-]*(.+)/)?.[1];
  if (withoutItsCountry && mayBeACode && digitCount(given) >= 7 && isTheSameCode(given, withoutItsCountry, true))
    return true;
  if (wanted && found && !isAPhone)
    return hasInOrder(wanted.unit, found.unit) && isTheSameAmount(wanted, found, decimalMarkOf(el));

  const unpadded = (text) =>
    folded(text)
      .split(/[^\p{L}\p{N}]+/u)
      .map((part) => part.replace(/^0+(?=\d)/, ""))
      .join(" ")
      .trim();
  const isADate = (text) => /^\d+[-./ ]\d+[-./ ]\d+$/.test(text.trim());
  if (!wanted && !found && !isAPhone && isADate(given) && isADate(held) && unpadded(given) === unpadded(held))
    return true;
  return mayBeACode && (isAPhone || !found || found.isAWholeNumber) && isTheSameCode(given, held, isAPhone);
}

// Whether each number in `given` is in this longer text too, whole and with its sign.
export function hasItsNumbers(given, text, el) {
  const numbersIn = (each) => new Set(folded(each).match(/(?:(?<![\p{L}\p{N}])-?[.,]?)?\p{Nd}+(?:[.,]\p{Nd}+)*/gu));
  const found = numbersIn(text);
  return [...numbersIn(given)].every(
    (number) => found.has(number) || [...found].some((each) => isTheSameValue(number, each, el)),
  );
}
