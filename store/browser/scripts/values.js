// Whether a field holds what it was given. A mask may add punctuation, change the case, or write the
// same number another way.
const folded = (text) => text.normalize("NFKC").toUpperCase();
const essence = (text) => folded(text).replace(/[^\p{L}\p{N}]/gu, "");

// The numbers that a text can mean, with a point or with a comma before its decimals.
function numbersIn(text) {
  const plain = text.trim().replace(/[\s'’]/g, "_").replace("−", "-");
  return [[".", ","], [",", "."]].flatMap(([point, group]) => {
    const whole = `\\d+|\\d{1,3}(?:[${group}_]\\d{2,3})*[${group}_]\\d{3}`;
    const [, digits, decimals = ""] = plain.match(new RegExp(`^([-+]?(?:${whole})?)(?:[${point}](\\d*))?$`)) ?? [];
    if (digits === undefined || !/\d/.test(plain)) return [];
    const sign = digits.startsWith("-") ? "-" : "";
    return [`${sign}${digits.replace(/\D/g, "").replace(/^0+/, "")}.${decimals.replace(/0+$/, "")}`];
  });
}

// A mask has its own signs around digits. Any other sign that was typed must still be there.
function keepsSigns(given, held) {
  const wanted = folded(given).replace(/\s|(?<=\d)[-./(),:]+|[-./(),:]+(?=\d)/g, "");
  let place = 0;
  for (const sign of folded(held)) place += wanted.startsWith(sign, place) ? sign.length : 0;
  return place === wanted.length;
}

function isTheSameValue(given, held, { isAPhone = false } = {}) {
  if (tidy(given) === tidy(held)) return true;
  const withoutItsUnit = held.replace(/^(-?)[^\d+.,−-]+|[^\d.,]+$/g, "$1");
  const [wanted, found] = [numbersIn(given), numbersIn(withoutItsUnit)];
  if (!given.trim() && found.includes(".")) return true; // an amount that was cleared shows a zero
  if (wanted.length && found.length && !isAPhone) return wanted.some((each) => found.includes(each));

  const unpadded = (text) => folded(text).split(/[^\p{L}\p{N}]+/u).map((part) => part.replace(/^0+(?=\d)/, "")).join(" ").trim();
  const isADate = (text) => /^\d+\D\d+\D\d+$/.test(text.trim());
  if (isADate(given) && isADate(held)) return unpadded(given) === unpadded(held);
  const withoutItsCountry = held.replace(/^\+\d{1,3}\b/, "");
  return [held, withoutItsCountry].some((each) => essence(each) === essence(given) && keepsSigns(given, each));
}
