// Drawing boxes on a canvas. `place` gives a box's rectangle there.

import { state } from "./state.js";

const MOST_TAGS = 40; // beyond it the names would hide the image
const MOST_OUTLINED = 300; // and beyond this, dark outlines would slow a drag
const TAG_HEIGHT = 17;
const DARK = "#10141a";
const KIND_COLOURS = {
  missing: "#2ee68f",
  spurious: "#ff4d4d",
  wrong_class: "#ffc13b",
  misplaced: "#5cb4ff",
};

export function colourOf(name) {
  const number = state.project.names.indexOf(name);
  return number < 0 ? "#ccc" : `hsl(${(190 + number * 137.5) % 360} 95% ${62 + (number % 3) * 5}%)`;
}

function stroke(context, rectangles, colour, { width = 2, dashes = [], outline = true } = {}) {
  const pass = (style, lineWidth, pattern) => {
    Object.assign(context, { strokeStyle: style, lineWidth }).setLineDash(pattern);
    for (const rectangle of rectangles) context.strokeRect(...rectangle);
  };
  if (outline) pass("#0008", width + 2, []);
  pass(colour, width, dashes);
  context.setLineDash([]);
}

function tint(context, rectangle, colour, alpha) {
  Object.assign(context, { fillStyle: colour, globalAlpha: alpha }).fillRect(...rectangle);
  context.globalAlpha = 1;
}

function tag(context, [left, top], text, colour, isHollow = false) {
  context.font = "600 12px system-ui, sans-serif";
  const short = text.length > 44 ? `${text.slice(0, 43)}…` : text;
  const y = top < TAG_HEIGHT ? top : top - TAG_HEIGHT;
  context.fillStyle = isHollow ? DARK : colour;
  context.fillRect(left - 1, y, context.measureText(short).width + 10, TAG_HEIGHT);
  context.fillStyle = isHollow ? colour : DARK;
  context.fillText(short, left + 4, y + 12.5);
}

const isProposal = (shape) => "score" in shape;
const dashesOf = (shape) => (isProposal(shape) ? [6, 5] : []);

function tagShape(context, rectangle, shape) {
  const text = isProposal(shape) ? `${shape.name}? ${Math.round(100 * shape.score)}%` : shape.name;
  tag(context, rectangle, text, colourOf(shape.name), isProposal(shape));
}

export function paintShapes(context, place, shapes, withTags) {
  const outline = shapes.length <= MOST_OUTLINED;
  for (const group of Map.groupBy(shapes, (x) => `${isProposal(x)} ${x.name}`).values()) {
    const style = { dashes: dashesOf(group[0]), outline, width: outline ? 2 : 1 };
    stroke(
      context,
      group.map(({ box }) => place(box)),
      colourOf(group[0].name),
      style,
    );
  }
  if (!withTags || shapes.length > MOST_TAGS) return;
  for (const shape of shapes) tagShape(context, place(shape.box), shape);
}

export function paintActive(context, place, shape, withHandles) {
  const rectangle = place(shape.box);
  const [left, top, width, height] = rectangle;
  tint(context, rectangle, colourOf(shape.name), 0.16);
  stroke(context, [rectangle], colourOf(shape.name), { dashes: dashesOf(shape) });
  if (shape.name) tagShape(context, rectangle, shape);
  if (!withHandles) return;
  Object.assign(context, { fillStyle: "#fff", strokeStyle: DARK, lineWidth: 1 });
  const steps = Math.min(width, height) > 40 ? [0, 0.5, 1] : [0, 1];
  for (const across of steps) {
    for (const down of steps) {
      if (across === 0.5 && down === 0.5) continue;
      const handle = [left + across * width - 3.5, top + down * height - 3.5, 7, 7];
      context.fillRect(...handle);
      context.strokeRect(...handle);
    }
  }
}

/** What is to go is red, and what is to come is dashed. */
export function paintFinding(context, place, { kind, label, proposal }, withTags) {
  const colour = KIND_COLOURS[kind];
  const rectangle = place((proposal ?? label).box);
  const [left, top, width, height] = rectangle;
  if (kind === "misplaced") stroke(context, [place(label.box)], KIND_COLOURS.spurious);
  stroke(context, [rectangle], colour, { width: 3, dashes: kind === "spurious" ? [] : [9, 5] });
  if (kind === "spurious") {
    context.lineWidth = 1.5;
    context.stroke(
      new Path2D(`M${left} ${top}l${width} ${height}M${left + width} ${top}l${-width} ${height}`),
    );
  }
  if (withTags) tag(context, rectangle, actionOf({ kind, label, proposal }), colour);
}

export const actionOf = ({ kind, label, proposal }) =>
  ({
    missing: `+ Add ${proposal?.name}`,
    spurious: `✕ Delete ${label?.name}`,
    wrong_class: `${label?.name} → ${proposal?.name}`,
    misplaced: `↔ Move ${label?.name}`,
  })[kind];

export function paintCrosshair(context, x, y, width, height) {
  for (const [colour, shift] of [
    ["#0006", 1],
    ["#fff9", 0],
  ]) {
    context.fillStyle = colour;
    context.fillRect(Math.round(x) + shift, 0, 1, height);
    context.fillRect(0, Math.round(y) + shift, width, 1);
  }
}
