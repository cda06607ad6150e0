// Places the nodes in columns from left to right. An edge that skips a column gets a slot of its
// own there, so that it passes behind no node.

/** @import { PipelineNode } from "./model.js" */

export const WIDTH = 216;
export const HEIGHT = 96;
const COLUMN_GAP = 64;
const ROW_GAP = 20;
const MARGIN = 24;

/**
 * @typedef {{name: string, column: number, height: number, x: number, y: number,
 *     inputs: Slot[]}} Slot `y` is its middle, and a slot for an edge has no name
 * @typedef {{from: string, to: string, path: Slot[]}} Edge
 */

/** @param {number[]} values */
const mean = (values) => values.reduce((a, b) => a + b, 0) / (values.length || 1);

/** Puts each slot as near to its inputs as its neighbours allow. @param {Slot[]} slots */
function stack(slots) {
  /** @param {Slot} slot */
  const wish = (slot) => mean(slot.inputs.map((input) => input.y));
  let bottom = -Infinity;
  for (const slot of slots.sort((a, b) => wish(a) - wish(b))) {
    slot.y = Math.max(wish(slot), bottom + ROW_GAP + slot.height / 2);
    bottom = slot.y + slot.height / 2;
  }
  const drift = mean(slots.map((slot) => slot.y - wish(slot)));
  for (const slot of slots) slot.y -= drift;
}

/** @param {PipelineNode[]} nodes each after its inputs */
export function layOut(nodes) {
  /** @type {Slot[][]} */ const columns = [];
  /** @type {Map<string, Slot>} */ const places = new Map();
  /** @type {Edge[]} */ const edges = [];

  /** @param {string} name @param {number} column @param {Slot[]} inputs @returns {Slot} */
  function addSlot(name, column, inputs) {
    const x = MARGIN + column * (WIDTH + COLUMN_GAP);
    const slot = { name, column, height: name ? HEIGHT : 0, x, y: 0, inputs };
    (columns[column] ??= []).push(slot);
    return slot;
  }

  for (const node of nodes) {
    const inputs = node.inputs.flatMap((input) => places.get(input) ?? []);
    const slot = addSlot(node.name, Math.max(0, ...inputs.map((from) => from.column + 1)), []);
    for (const from of inputs) {
      const path = [from];
      for (let column = from.column + 1; column < slot.column; column++)
        path.push(addSlot("", column, path.slice(-1)));
      slot.inputs.push(...path.slice(-1));
      edges.push({ from: from.name, to: node.name, path: [...path, slot] });
    }
    places.set(node.name, slot);
  }
  columns.forEach(stack);

  const slots = columns.flat();
  const top = Math.min(0, ...slots.map((slot) => slot.y - slot.height / 2));
  for (const slot of slots) slot.y += MARGIN - top;
  const width = MARGIN + Math.max(0, ...slots.map((slot) => slot.x + WIDTH));
  const height = MARGIN + Math.max(0, ...slots.map((slot) => slot.y + slot.height / 2));
  return { places, edges, width, height };
}

/** An SVG path. @param {Edge} edge */
export function trace({ path: [first, ...rest] }) {
  const steps = rest.map(({ x, y, name }, i) => {
    const middle = x - COLUMN_GAP / 2;
    const before = i === 0 ? first : rest[i - 1];
    return `C${middle} ${before.y} ${middle} ${y} ${x} ${y}${name ? "" : `h${WIDTH}`}`;
  });
  return `M${first.x + WIDTH} ${first.y}${steps.join("")}`;
}
