// No interception sees a message on a WebSocket or a WebRTC data channel, so each is handed over here.
// This is in place from a document's start, because a page may keep the `send` that it found then.
// Once the gate is up, a message waits until it is judged. Before that it leaves at once.

export function install(holds) {
  const key = Symbol.for("program-store sockets");
  const WORKER_MARK = "#program-store-worker";
  if (globalThis[key]) {
    globalThis[key].holds = holds;
    return;
  }
  const { Promise, TextEncoder, Blob, Uint8Array, JSON, URL, Proxy, Reflect, XMLHttpRequest } = globalThis;
  const MAX_UNREAD = 1000;
  const TIME_TO_REPORT_MS = 300;
  const unread = []; // messages that the driver has not seen yet
  const held = []; // what waits, in order: messages, and behind them a `close` or a navigation
  let wake = (_value) => {};
  let lastSent = 0;

  const bytesOf = (data) => new Uint8Array(data.buffer ?? data, data.byteOffset ?? 0, data.byteLength);

  async function asJson({ url, data, isHeld }) {
    // Only a Blob is read in a later task. By then, the page may have gone elsewhere.
    let bytes = typeof data === "string" ? new TextEncoder().encode(data) : data;
    if (data instanceof Blob) bytes = new Uint8Array(await data.arrayBuffer());
    let text = "";
    for (let at = 0; at < bytes.length; at += 8192) text += String.fromCharCode(...bytes.subarray(at, at + 8192));
    return JSON.stringify({ url, bytes: text, held: isHeld });
  }

  const sockets = {
    holds,
    // The next messages as a JSON list, as soon as there is one.
    async next() {
      if (!unread.length) await new Promise((resolve) => (wake = resolve));
      return `[${(await Promise.all(unread.splice(0).map(asJson))).join()}]`;
    },
    // Sends or drops the oldest held message, as the gate has decided.
    settle(leaves) {
      const message = held.shift();
      if (leaves) message?.goOn();
      while (held[0]?.closes) held.shift().goOn();
    },
  };
  Object.defineProperty(globalThis, key, { value: sockets });

  for (const kind of [globalThis.WebSocket, globalThis.RTCDataChannel].filter(Boolean)) {
    const isOpen = (socket) => socket.readyState === 1 || socket.readyState === "open";
    kind.prototype.send = new Proxy(kind.prototype.send, {
      apply(send, socket, [given]) {
        if (!isOpen(socket)) return send.call(socket, given);
        const isBinary = given instanceof ArrayBuffer || ArrayBuffer.isView(given);
        const copy = isBinary && bytesOf(given).slice();
        const data = copy || (given instanceof Blob ? given : String(given));
        if (sockets.holds) held.push({ goOn: () => isOpen(socket) && send.call(socket, data) });
        else send.call(socket, given);
        if (sockets.holds || unread.length < MAX_UNREAD) {
          unread.push({ url: socket.url ?? `ws://${location.host}/data-channel`, data, isHeld: sockets.holds });
        }
        lastSent = Date.now();
        wake();
      },
    });
    kind.prototype.close = new Proxy(kind.prototype.close, {
      apply(close, socket, given) {
        const goOn = () => close.apply(socket, given);
        return held.length ? void held.push({ goOn, closes: true }) : goOn();
      },
    });
  }

  // Delay a navigation until the held messages are decided, or they would be lost with the document.
  globalThis.navigation?.addEventListener("navigate", (event) => {
    if (!held.length || !event.cancelable || event.destination.sameDocument || event.formData) return;
    event.preventDefault();
    held.push({ goOn: () => location.assign(event.destination.url), closes: true });
  });
  if (globalThis.window) {
    globalThis.close = new Proxy(globalThis.close, {
      apply(close) {
        const goOn = () => close.call(globalThis);
        if (held.length) held.push({ goOn, closes: true });
        else if (Date.now() - lastSent < TIME_TO_REPORT_MS) setTimeout(goOn, TIME_TO_REPORT_MS);
        else goOn();
      },
    });
  }

  // Returns a worker's URL, changed so that this script runs before the worker's own. A server's URL gets a mark, and
  // the driver prepends the script to the response. A blob: or data: URL is wrapped here.
  function withThisScript(given, options) {
    const url = new URL(given, location.href);
    if (!/^(blob|data):$/.test(url.protocol)) return Object.assign(url, { hash: WORKER_MARK }).href;
    const request = new XMLHttpRequest();
    request.open("GET", url, false);
    request.overrideMimeType("text/javascript; charset=utf-8");
    request.send();
    const asUrl = (text) => URL.createObjectURL(new Blob([text], { type: "text/javascript" }));
    const own = JSON.stringify(asUrl(request.responseText));
    const ours = `(${install})(true);`;
    return asUrl(
      options?.type === "module"
        ? `import ${JSON.stringify(asUrl(ours))}; import ${own};`
        : `${ours} importScripts(${own});`,
    );
  }
  for (const name of ["Worker", "SharedWorker"].filter((each) => globalThis[each])) {
    globalThis[name] = new Proxy(globalThis[name], {
      construct: (kind, [url, ...rest], made) =>
        Reflect.construct(kind, [sockets.holds ? withThisScript(url, rest[0]) : url, ...rest], made),
    });
  }

  // Messages over these APIs cannot be held, so remove them. Pages fall back, as in browsers that lack them.
  delete globalThis.WebSocketStream;
  delete globalThis.WebTransport;
}
