// The image and its boxes. The browser scales the picture, and a canvas above it has the boxes.

import { isOpen } from "./annotations.js";
import { isSame } from "./boxes.js";
import { byId } from "./dom.js";
import { current, selection, shapes } from "./editing.js";
import { paintActive, paintCrosshair, paintFinding, paintShapes } from "./painting.js";
import { onChange, state } from "./state.js";
import { Viewport } from "./viewport.js";

const LEAST_FINDING = 56; // pixels across, to which a small one is zoomed

export const viewport = new Viewport();
// `draft` is the box as it is being dragged, in place of `dragged`.
export const pointer = { at: null, hovered: null, dragged: null, draft: null };

const stage = byId("stage");
const canvas = byId("canvas");
const context = canvas.getContext("2d");
let shown = {};
let frame = 0;

export function repaint() {
  frame ||= requestAnimationFrame(paint);
}

function paint() {
  frame = 0;
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, viewport.width, viewport.height);
  if (!current()) return;
  const { left, top, scale } = viewport;
  state.picture.style.transform = `translate(${left}px, ${top}px) scale(${scale})`;
  state.picture.style.imageRendering = scale > 6 ? "pixelated" : "auto";
  const zoom = `${Math.round(100 * scale)}%`;
  if (byId("zoom").textContent !== zoom) byId("zoom").textContent = zoom;
  if (!state.showsBoxes) return;

  const place = (box) => viewport.rectangle(box);
  const finding = state.finding && isOpen(current(), state.finding) ? state.finding : null;
  const selected = selection();
  const rest = shapes().filter(
    (x) => x !== pointer.dragged && isInView(x) && !(finding?.label && isSame(x, finding.label)),
  );
  context.globalAlpha = finding ? 0.55 : 1;
  paintShapes(context, place, rest, !finding);
  context.globalAlpha = 1;
  if (finding) paintFinding(context, place, finding, true);
  if (pointer.draft) return paintActive(context, place, pointer.draft, true);
  if (pointer.hovered !== selected && rest.includes(pointer.hovered)) {
    paintActive(context, place, pointer.hovered, false);
  } else if (pointer.at && !pointer.hovered) {
    paintCrosshair(context, ...pointer.at, viewport.width, viewport.height);
  }
  if (state.unnamed) paintActive(context, place, state.unnamed, false);
  if (selected) paintActive(context, place, selected, true);
}

function isInView({ box }) {
  const [left, top, width, height] = viewport.rectangle(box);
  return left < viewport.width && top < viewport.height && left + width > 0 && top + height > 0;
}

function frameImage() {
  viewport.fit();
  const box = (state.finding?.proposal ?? state.finding?.label)?.box;
  if (!box) return;
  viewport.zoom(LEAST_FINDING / Math.max(...viewport.rectangle(box).slice(2)));
  viewport.reveal([box[0], box[1], 4 * box[2], 4 * box[3]]);
}

function measure() {
  const { clientWidth: width, clientHeight: height } = stage;
  if (!width || (width === viewport.width && height === viewport.height)) return;
  Object.assign(viewport, { width, height });
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  frameImage();
  repaint();
}

new ResizeObserver(measure).observe(stage);

onChange(() => {
  const { picture, finding, selected, note } = state;
  Object.assign(byId("stage-note"), { textContent: note, hidden: !note });
  if (picture !== shown.picture) {
    shown.picture?.remove();
    if (picture) stage.prepend(picture);
    viewport.imageWidth = picture?.naturalWidth ?? 1;
    viewport.imageHeight = picture?.naturalHeight ?? 1;
    state.unnamed = null;
    Object.assign(pointer, { hovered: null, dragged: null, draft: null });
  }
  if (picture !== shown.picture || finding !== shown.finding) frameImage();
  if (selected && selected !== shown.selected && !isInView(selected)) viewport.reveal(selected.box);
  shown = { picture, finding, selected };
  repaint();
});
