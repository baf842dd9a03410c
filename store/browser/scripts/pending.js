// Tracks short timers that an action has started, such as the delay of an autosave. This runs among the page's own
// scripts. `hasPendingTimer` asks it by sending an event, which it cancels while such a timer is pending.

const LONGEST_AFTER_TYPING = 3000;
const LONGEST_AFTER_A_CLICK = 1500; // milliseconds
const TO_REACT = 100; // a framework may set its timer only once it has drawn the new value
const TO_RESTART = 20; // a debounce clears its timer, and sets the next one at once
const { clearTimeout: clear, Map, performance } = globalThis;
const pending = new Map(); // the deadline of each timer that belongs to an action
let cleared = { at: -Infinity, until: 0 }; // the last of those that the page has cleared
let typed = -Infinity; // when a field last changed
let clicked = -Infinity;
let running = null; // inside a timer's callback: the deadline for the timers that it starts

for (const type of ["input", "change"]) addEventListener(type, () => (typed = performance.now()), true);
addEventListener("click", () => (clicked = performance.now()), true);
addEventListener("program-store pending", (event) => pending.size && event.preventDefault());

// Whether a click has followed the typing, and the site has answered it. A timer that is set from then on belongs to
// that answer, as when "Saved" fades out, and not to the typing.
function isAnswered() {
  if (clicked <= typed) return false;
  const answers = /** @type {PerformanceResourceTiming[]} */ (performance.getEntriesByType("resource"));
  return answers.some((each) => each.startTime >= clicked && /^(fetch|xmlhttprequest)$/.test(each.initiatorType));
}

// Returns a deadline. A timer that is set now belongs to the action if it is due by then.
function horizon(now) {
  if (running !== null) return running;
  const isARestart = now - cleared.at < TO_RESTART;
  return Math.max(isARestart ? cleared.until : 0, actionsHorizon(now));
}

function actionsHorizon(now) {
  if (now - typed < TO_REACT && !isAnswered()) return typed + TO_REACT + LONGEST_AFTER_TYPING;
  const isPressed =
    globalThis.event?.isTrusted && /^(click|keydown|keyup|drop|blur|focusout)$/.test(globalThis.event.type);
  return isPressed ? now + LONGEST_AFTER_A_CLICK : 0;
}

// An interval counts until its first tick, since RxJS and others debounce with one.
for (const name of ["setTimeout", "setInterval"]) {
  globalThis[name] = new Proxy(globalThis[name], {
    apply(set, _self, [work, delay, ...given]) {
      if (typeof work !== "function") return set(work, delay, ...given);
      const now = performance.now();
      const until = horizon(now);
      const id = set(
        function (...passed) {
          pending.delete(id);
          running = until;
          try {
            work.apply(this, passed);
          } finally {
            running = null;
          }
        },
        delay,
        ...given,
      );
      if (now + (Number(delay) || 0) <= until) pending.set(id, until);
      return id;
    },
  });
}
for (const name of ["clearTimeout", "clearInterval"]) {
  globalThis[name] = new Proxy(globalThis[name], {
    apply(_, _self, [id]) {
      if (pending.has(id)) cleared = { at: performance.now(), until: pending.get(id) };
      pending.delete(id);
      clear(id);
    },
  });
}
