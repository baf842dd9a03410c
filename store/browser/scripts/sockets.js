// No route sees a message on a WebSocket. While the gate is up, each waits here until it is judged.
// This is in place from a document's start, because a page may keep the `send` that it found then.

const key = Symbol.for("program-store sockets");
if (!globalThis[key] && globalThis.WebSocket) {
  const send = WebSocket.prototype.send, encoder = new TextEncoder();
  const gate = {
    up: false,
    held: [],
    // The next message, as "URL BYTE,BYTE,...".
    async next() {
      const [socket, data] = gate.held[0] ?? [];
      return socket ? `${socket.url} ${new Uint8Array(typeof data === "string" ? encoder.encode(data) : await data.arrayBuffer()).join()}` : "";
    },
    release() {
      const [socket, data] = gate.held.shift() ?? [];
      if (socket?.readyState === 1) send.call(socket, data);
    },
    lower() {
      gate.up = false;
      while (gate.held.length) gate.release();
    },
  };
  Object.defineProperty(globalThis, key, { value: gate });
  WebSocket.prototype.send = new Proxy(send, {
    apply(target, socket, [data]) {
      if (!gate.up || socket.readyState !== 1) return send.call(socket, data);
      const binary = data instanceof Blob || data instanceof ArrayBuffer || ArrayBuffer.isView(data);
      gate.held.push([socket, binary ? new Blob([data]) : String(data)]);
    },
  });
}
