// The mouse, pen or finger on the stage: drawing, moving, resizing, panning and zooming.

import { edgesOf, fromEdges, moved } from "./boxes.js";
import { askForClass } from "./classes.js";
import { byId } from "./dom.js";
import { current, edit, selection, shapes } from "./editing.js";
import { pointer, repaint, viewport } from "./stage.js";
import { changed, state } from "./state.js";

const REACH = 6; // pixels from an edge, within which it is grabbed
const LEAST_DRAG = 3;
const WHEEL_LINE = 30;

const canvas = byId("canvas");
let isSpaceDown = false;
let drag = null; // { start, key, shape, follow }

/** Whether each of the left, top, right and bottom edges is grabbed. Null if it is missed. */
function grip({ box }, x, y, reach) {
  const [left, top, width, height] = viewport.rectangle(box);
  const inside = [x - left, y - top, left + width - x, top + height - y];
  if (inside.some((distance) => distance < -reach)) return null;
  return inside.map((distance, i) => distance < Math.min(reach, (i % 2 ? height : width) / 4));
}

/** The selected box's edges come first, and then the smallest box. */
function target(x, y) {
  if (!state.showsBoxes) return {};
  const selected = selection();
  const edges = selected && grip(selected, x, y, REACH);
  if (edges?.includes(true)) return { shape: selected, edges };
  const area = ({ box }) => box[2] * box[3];
  const [shape] = shapes()
    .filter((each) => grip(each, x, y, REACH / 2))
    .sort((a, b) => area(a) - area(b));
  return { shape, edges: shape && grip(shape, x, y, REACH) };
}

function cursorOf(edges) {
  if (!edges) return "crosshair";
  const [left, top, right, bottom] = edges;
  const compass = (top ? "n" : bottom ? "s" : "") + (left ? "w" : right ? "e" : "");
  return compass ? `${compass}-resize` : "move";
}

/** Gives the dragged box, from the distance that the pointer has gone in the image. */
function follower(shape, edges, start) {
  if (!shape) return (dx, dy) => fromEdges([...start, start[0] + dx, start[1] + dy]);
  if (!edges.includes(true)) return (dx, dy) => moved(shape.box, dx, dy);
  return (dx, dy) => fromEdges(edgesOf(shape.box).map((x, i) => x + edges[i] * (i % 2 ? dy : dx)));
}

function placeOf(event) {
  const { left, top } = canvas.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

canvas.onpointerdown = (event) => {
  if (!current() || drag) return;
  byId("stage").focus();
  canvas.setPointerCapture(event.pointerId);
  pointer.at = placeOf(event);
  if (event.button !== 0 || isSpaceDown) {
    drag = {};
    canvas.style.cursor = "grabbing";
    return;
  }
  const { shape = null, edges } = event.shiftKey ? {} : target(...pointer.at);
  const start = viewport.toImage(...pointer.at);
  drag = { start, key: state.key, shape, follow: follower(shape, edges, start) };
  changed({ selected: shape, showsBoxes: true });
};

canvas.onpointermove = (event) => {
  const [x, y] = placeOf(event);
  if (drag?.follow) {
    const [dx, dy] = viewport.toImage(x, y).map((value, i) => value - drag.start[i]);
    const [width, height] = viewport.size;
    if (pointer.draft || Math.hypot(dx * width, dy * height) >= LEAST_DRAG) {
      pointer.dragged = drag.shape;
      pointer.draft = { name: drag.shape?.name ?? state.className, box: drag.follow(dx, dy) };
    }
  } else if (drag) {
    viewport.pan(x - pointer.at[0], y - pointer.at[1]);
  } else {
    const { shape = null, edges } = event.shiftKey ? {} : target(x, y);
    pointer.hovered = shape;
    canvas.style.cursor = isSpaceDown ? "grab" : cursorOf(edges);
  }
  pointer.at = [x, y];
  repaint();
};

canvas.onpointerup = () => {
  const { draft, dragged } = pointer;
  const isWhole = draft && Math.min(...viewport.rectangle(draft.box).slice(2)) >= 2;
  if (isWhole && drag?.key === state.key) {
    // Another tab's edit may have been read meanwhile, which makes every box anew.
    const twin =
      dragged && shapes().find((x) => x.name === dragged.name && `${x.box}` === `${dragged.box}`);
    if (draft.name) edit(twin, draft);
    else askForClass(draft.box);
  }
  cancelDrag();
};

/** Returns whether there was one. */
export function cancelDrag() {
  const wasDragging = Boolean(drag);
  drag = null;
  Object.assign(pointer, { draft: null, dragged: null, hovered: null });
  repaint();
  return wasDragging;
}

canvas.onpointercancel = cancelDrag;
canvas.oncontextmenu = (event) => event.preventDefault();

canvas.onpointerleave = () => {
  Object.assign(pointer, { at: null, hovered: null });
  repaint();
};

canvas.addEventListener(
  "wheel",
  (event) => {
    event.preventDefault();
    const distance = event.deltaY * (event.deltaMode ? WHEEL_LINE : 1);
    const rate = event.ctrlKey ? 0.01 : 0.002; // a pinch comes with Ctrl, in small steps
    viewport.zoom(Math.exp(-distance * rate), ...placeOf(event));
    repaint();
  },
  { passive: false },
);

for (const type of ["keydown", "keyup"]) {
  addEventListener(type, (event) => {
    if (event.code === "Space") isSpaceDown = type === "keydown";
  });
}
addEventListener("blur", () => (isSpaceDown = false));
