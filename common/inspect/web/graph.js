// Draws the pipeline. The shapes stay while the graph does, so that the focus stays too.

import { byId, svg } from "./dom.js";
import { brief, counted, kindOf, percent } from "./format.js";
import { HEIGHT, WIDTH, layOut, trace } from "./layout.js";

/** @import { Figures, Model, PipelineNode } from "./model.js" */

const PADDING = 14;
const NAME_LENGTH = 23;
const TREND = { width: 66, height: 17, bottom: 66, points: 30 };
const PRESSURE = 0.5; // an inbox this full, or a node blocked for this much of the time
const LEAST_SCALE = 0.7; // below that, the graph scrolls

/** @type {Record<string, [number, number]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** @param {PipelineNode | undefined} node */
const isLetters = (node) => node?.type === "dead_letters";

/** @param {number[]} trend newest first */
function drawTrend(trend) {
  const peak = Math.max(1, ...trend);
  const step = TREND.width / (Math.min(TREND.points, Math.max(2, trend.length)) - 1);
  const points = trend.map(
    (rate, i) => `${WIDTH - PADDING - i * step},${TREND.bottom - (rate / peak) * TREND.height}`,
  );
  return svg("polyline", { class: "trend", points: points.join(" ") });
}

/** The two things most worth knowing, each with its tone. @param {Figures} figures */
function remarks({ problem, rejected, retries, queued, blocked, lag, rowsOut }) {
  /** @type {[unknown, string, string][]} */
  const all = [
    [problem, "bad", "error"],
    [queued >= PRESSURE, "warn", `inbox ${percent(queued)}`],
    [blocked >= PRESSURE, "warn", `blocked ${percent(blocked)}`],
    [rejected, "bad", `${brief(rejected)} rejected`],
    [lag !== null, "", `lag ${brief(lag ?? 0)}`],
    [retries, "", counted(retries, "retry", "retries")],
    [true, "", counted(rowsOut, "row", "rows")],
  ];
  return all
    .filter(([applies]) => applies)
    .slice(0, 2)
    .map(([, tone, text], i) => svg("tspan", { class: tone, dx: i * 10 }, text));
}

/** @param {Figures} figures */
function drawFigures(figures) {
  const unit = svg("tspan", { class: "unit", dx: 5 }, "rows/s");
  return [
    svg("text", { class: "rate", x: PADDING, y: 64 }, brief(figures.rate), unit),
    drawTrend(figures.trend),
    svg("text", { class: "remarks", x: PADDING, y: 84 }, ...remarks(figures)),
  ];
}

/** @param {PipelineNode} node @param {{x: number, y: number}} place */
function drawNode(node, { x, y }) {
  const { name } = node;
  const role = isLetters(node) ? "letters" : node.role;
  const label = name.length > NAME_LENGTH ? `${name.slice(0, NAME_LENGTH - 1)}…` : name;
  const transform = `translate(${x} ${y - HEIGHT / 2})`;
  return svg(
    "g",
    { class: "node", "data-name": name, "data-role": role, role: "button", tabindex: 0, transform },
    svg("title", {}, name),
    svg("rect", { width: WIDTH, height: HEIGHT, rx: 10 }),
    svg("text", { class: "kind", x: PADDING, y: 20 }, kindOf(node)),
    svg("text", { class: "name", x: PADDING, y: 38 }, label),
    svg("g", {}),
  );
}

export class Graph {
  #shape = "";
  #layout = layOut([]);
  /** @type {Map<string, SVGElement>} */ #nodes = new Map();
  /** @type {SVGElement[]} */ #edges = [];
  #onSelect;

  /** @param {(name: string) => void} onSelect */
  constructor(onSelect) {
    this.#onSelect = onSelect;
  }

  /** @param {Model} model @param {string} selected */
  show(model, selected) {
    const shape = JSON.stringify(model.nodes.map((n) => [n.name, n.role, n.type, n.inputs]));
    if (shape !== this.#shape) this.#draw(model.nodes);
    this.#shape = shape;

    const all = new Map(model.nodes.map((node) => [node.name, model.figures(node)]));
    for (const [name, figures] of all) {
      const element = this.#nodes.get(name);
      element?.setAttribute("aria-pressed", `${name === selected}`);
      element?.classList.toggle("troubled", Boolean(figures.problem));
      element?.lastElementChild?.replaceChildren(...drawFigures(figures));
    }
    this.#layout.edges.forEach(({ from, to }, i) => {
      const isRejecting = isLetters(model.node(to));
      const rate = all.get(isRejecting ? to : from)?.rate;
      this.#edges[i].classList.toggle("flowing", Boolean(rate));
      this.#edges[i].classList.toggle("congested", (all.get(to)?.queued ?? 0) >= PRESSURE);
    });
  }

  /** @param {PipelineNode[]} nodes */
  #draw(nodes) {
    const { places, edges, width, height } = (this.#layout = layOut(nodes));
    const letters = new Set(nodes.filter(isLetters).map((node) => node.name));
    this.#edges = edges.map((edge) => {
      const d = trace(edge);
      const kind = letters.has(edge.from) || letters.has(edge.to) ? "edge dead-letters" : "edge";
      return svg("g", { class: kind }, svg("path", { d }), svg("path", { d, class: "flow" }));
    });
    this.#nodes.clear();
    for (const node of nodes) {
      const element = drawNode(node, places.get(node.name) ?? { x: 0, y: 0 });
      element.addEventListener("click", () => this.#onSelect(node.name));
      element.addEventListener("keydown", (event) => this.#onKey(node.name, event));
      this.#nodes.set(node.name, element);
    }
    const graph = byId("graph");
    graph.setAttribute("viewBox", `0 0 ${width} ${height}`);
    graph.style.minWidth = `${width * LEAST_SCALE}px`;
    graph.style.maxWidth = `${width}px`;
    graph.replaceChildren(...this.#edges, ...this.#nodes.values());
  }

  /** @param {string} name @param {KeyboardEvent} event */
  #onKey(name, event) {
    const arrow = event.altKey || event.metaKey ? undefined : ARROWS[event.key];
    if (!arrow && event.key !== "Enter" && event.key !== " ") return;
    const target = arrow ? this.#neighbour(name, arrow) : name;
    event.preventDefault();
    this.#nodes.get(target)?.focus();
    this.#onSelect(target);
  }

  /** The nearest node that way, or the same one. @param {string} name @param {number[]} way */
  #neighbour(name, [dx, dy]) {
    const { places } = this.#layout;
    const { x, y } = places.get(name) ?? { x: 0, y: 0 };
    /** @param {{x: number, y: number}} place */
    const distance = (place) => Math.hypot(place.x - x, place.y - y);
    const ahead = [...places.values()].filter((place) =>
      dx ? (place.x - x) * dx > 0 : place.x === x && (place.y - y) * dy > 0,
    );
    return ahead.sort((a, b) => distance(a) - distance(b))[0]?.name ?? name;
  }
}
