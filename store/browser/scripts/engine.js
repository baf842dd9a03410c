// The selector engine through which Playwright calls the functions of calls.js.

import { call } from "./calls.js";

function fromHex(hex) {
  return new TextDecoder().decode(Uint8Array.from(hex.match(/../g), (pair) => Number.parseInt(pair, 16)));
}

// An engine can only return elements, so data comes back on one that is in no document.
function answer(_root, hex) {
  const [asData, name, argument, scope] = JSON.parse(fromHex(hex));
  if (!asData) return call(name, argument, scope) ?? [];
  const carrier = document.createElementNS("http://www.w3.org/1999/xhtml", "p");
  try {
    carrier.setAttribute("answer", JSON.stringify({ value: call(name, argument, scope) }));
  } catch (error) {
    carrier.setAttribute("answer", JSON.stringify({ error: error.name, message: error.message }));
  }
  return [carrier];
}

export const selectorEngine = { queryAll: answer, query: (root, hex) => answer(root, hex)[0] };
