// Scrolling through a list that puts its rows into the page only on demand.

import { shortHash } from "./describe.js";
import { all, PLAIN, reachability } from "./match.js";

let scrolled = []; // each box, with where it stood before

export function scrollingBoxes() {
  const scrolls = (el) =>
    el.scrollHeight > el.clientHeight + 20 &&
    el.clientHeight > 40 &&
    (el === document.scrollingElement || /auto|scroll/.test(getComputedStyle(el).overflowY)) &&
    reachability(el) === PLAIN;
  const boxes = all()
    .filter(scrolls)
    .filter((el) => el.localName !== "textarea");
  scrolled = boxes
    .sort((a, b) => b.scrollHeight / b.clientHeight - a.scrollHeight / a.clientHeight)
    .slice(0, 4)
    .map((el) => [el, el.scrollTop]);
  return scrolled.length;
}

// `to` is "top", "next", "end" or "back". Says whether the box moved.
export function scrollBox({ index, to }) {
  const [el, before] = scrolled[index];
  const from = el.scrollTop;
  const top = { top: 0, next: from + el.clientHeight * 0.85, end: el.scrollHeight, back: before }[to];
  el.scrollTo({ top, behavior: "instant" });
  return Math.abs(el.scrollTop - from) > 1;
}

// A hash of the box's text, which changes when it shows other rows.
export const contentOfBox = ({ index }) =>
  shortHash(scrolled[index][0].textContent) + scrolled[index][0].textContent.length;
