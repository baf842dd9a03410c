// For `store suggest`: the timers that the page has set and that are still to fire.

const pending = new Set();
globalThis[Symbol.for("program-store timers")] = pending;
const { setTimeout: set, clearTimeout: clear } = globalThis;

globalThis.setTimeout = (work, delay, ...given) => {
  const id = set(work, delay, ...given);
  if (delay > 100 && delay <= 10_000) {
    pending.add(id);
    set(() => pending.delete(id), delay);
  }
  return id;
};
globalThis.clearTimeout = (id) => {
  pending.delete(id);
  clear(id);
};
