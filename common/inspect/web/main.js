// The web view: follows the stream into the model, and shows that.

import { showDetails } from "./details.js";
import { byId, say, showFacts } from "./dom.js";
import { brief, count, duration } from "./format.js";
import { Graph } from "./graph.js";
import { Model } from "./model.js";
import { follow } from "./stream.js";

const model = new Model();
const graph = new Graph((name) => {
  const fragment = new URLSearchParams(location.hash.slice(1));
  fragment.set("node", name);
  location.replace(`#${fragment}`);
});
const view = { isConnected: false, reason: "", isPaused: false, isDue: false };

/** @param {string} role */
function rateOf(role) {
  const nodes = model.nodes.filter((node) => node.role === role);
  return `${brief(nodes.reduce((sum, node) => sum + model.figures(node).rate, 0))} rows/s`;
}

function showHeader() {
  const { state = "waiting", time, epoch, epochTime, problem } = model.summary();
  const hasEnded = state === "stopped" || state === "failed";
  const status = view.isConnected || hasEnded ? state : "offline";
  const isLive = view.isConnected && model.workers.size > 0;

  document.title = model.name ? `${model.name} · Runnel` : "Runnel";
  document.body.dataset.state = status;
  say("name", model.name || "Runnel");
  say("state", status);
  say("notice", status === "offline" ? view.reason : problem);
  showFacts("summary", [
    ["Reading", isLive ? rateOf("source") : ""],
    ["Writing", isLive ? rateOf("sink") : ""],
    ["Epoch", epoch ? count(epoch) : ""],
    ["Checkpoint", isLive && epochTime ? `${duration(time - epochTime)} ago` : ""],
    ["Workers", isLive ? count(model.workers.size) : ""],
  ]);
}

function show() {
  const wanted = new URLSearchParams(location.hash.slice(1)).get("node") ?? "";
  const node = model.node(wanted) ?? model.nodes.at(0);

  view.isDue = false;
  showHeader();
  graph.show(model, node?.name ?? "");
  showDetails(model, node, view.isPaused);
}

function showSoon() {
  if (!view.isDue) requestAnimationFrame(show);
  view.isDue = true;
}

/** The token is kept only in memory. @returns {Promise<string>} */
function askForToken() {
  const form = byId("login");
  const input = /** @type {HTMLInputElement} */ (byId("token"));

  form.hidden = false;
  input.focus();
  return new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      resolve(input.value.trim());
      input.value = "";
      form.hidden = true;
    };
  });
}

addEventListener("hashchange", showSoon);
byId("pause").addEventListener("click", () => {
  view.isPaused = !view.isPaused;
  byId("pause").setAttribute("aria-pressed", `${view.isPaused}`);
  showSoon();
});

follow({
  askForToken,
  onOpen() {
    model.workers.clear();
    Object.assign(view, { isConnected: true, reason: "" });
    showSoon();
  },
  onMessage(text) {
    model.take(text);
    showSoon();
  },
  onClose(reason) {
    Object.assign(view, { isConnected: false, reason: reason && `Not connected: ${reason}.` });
    showSoon();
  },
});
