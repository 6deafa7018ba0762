// The Label view: the list of images, and going from one to the next.

import { ask } from "./api.js";
import { byId } from "./dom.js";
import { current, finish, markBackground, shapes } from "./editing.js";
import { LongList } from "./list.js";
import { remark } from "./messages.js";
import { open } from "./opening.js";
import { changed, onChange, state } from "./state.js";

const AHEAD = 2;
let inOrder = [];
let wanted = null; // the key that was last asked for, which may not have arrived

export async function fetchImages() {
  inOrder = await ask("images");
  changed({ images: new Map(inOrder.map((image) => [image.key, image])) });
}

export function countDone() {
  let done = 0;
  for (const image of inOrder) done += image.is_done;
  return done;
}

function listed() {
  const words = byId("image-search").value.toLowerCase();
  const done = byId("image-state").value;
  if (!words && !done) return inOrder;
  const isListed = ({ key, name, is_done }) =>
    key === wanted ||
    ((!done || done === `${is_done}`) && (!words || name.toLowerCase().includes(words)));
  return inOrder.filter(isListed);
}

function show({ key }) {
  wanted = key;
  const images = listed();
  const next = images.findIndex((image) => image.key === key) + 1;
  open(
    key,
    images.slice(next, next + AHEAD).map((image) => image.key),
  );
}

/** The first unfinished image, unless `key` names one. */
function enter(key) {
  const image = state.images.get(key) ?? inOrder.find(({ is_done }) => !is_done) ?? inOrder[0];
  if (image) show(image);
}

function step(by) {
  const images = listed();
  const image = images[images.findIndex(({ key }) => key === wanted) + by];
  if (image) show(image);
  return image;
}

/** After new work comes the next unfinished image, and after checking old work simply the next. */
function finishAndGoOn(action) {
  if (!current() || state.key !== wanted) return;
  const wasDone = current().is_done;
  action();
  const images = listed();
  const place = images.findIndex(({ key }) => key === wanted);
  const next = images.find((x, i) => i > place && !x.is_done) ?? images.find((x) => !x.is_done);
  if (next && !wasDone) show(next);
  else if (!wasDone || !step(1))
    remark(next ? "That was the last image." : "Every image in the list is done.");
}

export const labelView = {
  enter,
  step,
  words: () => ["", current()?.is_done ? "Checked" : "Done"],
  canConfirm: () => Boolean(current()),
  background: () => finishAndGoOn(markBackground),
  confirm() {
    if (shapes().length || current()?.is_done) finishAndGoOn(finish);
    else remark("This image has no boxes. If there is nothing to label in it, press B.");
  },
};

const list = new LongList(
  byId("images"),
  ({ name, is_done }) => [is_done ? ["tick done", "✓"] : ["tick", "○"], ["one-line", name]],
  show,
);

byId("image-search").oninput = byId("image-state").onchange = () => changed();

onChange(() => {
  if (state.view !== "label") return;
  const done = countDone();
  const [ours, all] = [done, state.images.size].map((count) => count.toLocaleString("en"));
  byId("done-count").textContent = `${ours} of ${all}`;
  Object.assign(byId("done-bar"), { max: state.images.size || 1, value: done });
  list.show(listed(), state.images.get(state.key));
});
