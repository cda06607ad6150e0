// Follows the event stream. It is read with fetch(), since neither EventSource nor WebSocket can
// send a token in a header, or tell why it was refused.

const RETRY_MS = 1000;
const SILENCE_MS = 40000; // the server says something every 15 s

/**
 * @typedef {object} Listener
 * @property {() => void} onOpen
 * @property {(text: string) => void} onMessage
 * @property {(reason: string) => void} onClose
 * @property {() => Promise<string>} askForToken
 */

/** @param {ReadableStream} body @param {Listener} listener @param {AbortController} control */
async function readEvents(body, listener, control) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const watchdog = setTimeout(() => control.abort(), SILENCE_MS);
    const { value, done } = await reader.read().finally(() => clearTimeout(watchdog));
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) if (line.startsWith("data: ")) listener.onMessage(line.slice(6));
  }
}

/** A header holds bytes, each written as one character. @param {string} token */
function bearer(token) {
  return { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` };
}

/** Goes on for ever. The terminal view puts its token in the fragment. @param {Listener} listener */
export async function follow(listener) {
  for (let token = new URLSearchParams(location.hash.slice(1)).get("token") ?? ""; ; ) {
    const control = new AbortController();
    let reason = "";
    try {
      const headers = token ? bearer(token) : {};
      const reply = await fetch("admin/events", { headers, signal: control.signal });
      if (reply.status === 401) {
        listener.onClose(token ? "that token is wrong" : "");
        token = await listener.askForToken();
        continue;
      }
      if (reply.ok && reply.body) {
        listener.onOpen();
        await readEvents(reply.body, listener, control);
      } else {
        reason = (await reply.text()).trim();
      }
    } catch (error) {
      console.warn(error);
    }
    control.abort();
    listener.onClose(reason || "trying again");
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}
