// The Grid view: a screenful of findings, decided at once. Only those in view are ever decided.

import { decided } from "./annotations.js";
import { ask } from "./api.js";
import { clamp, edgesOf } from "./boxes.js";
import { byId, element, fill } from "./dom.js";
import { queue, whyEmpty } from "./findings.js";
import { commit } from "./history.js";
import { complain } from "./messages.js";
import { actionOf, paintFinding, paintShapes } from "./painting.js";
import { changed, onChange, state } from "./state.js";
import { annotationOf, load } from "./store.js";

const CARD = 132; // the least width, in pixels
const CAPTION = 23;
const GAP = 10; // as in layout.css
const SIDE = 240; // of a card's canvas
const CONTEXT = 2.2; // times the finding's size

const grid = byId("grid");
const cards = new WeakMap(); // by finding: { node, isLoaded, isAccepted }
let page = 0;
let cursor = -1;
let columns = 1;
let shown = [];

function capacity() {
  const [width, height] = [grid.clientWidth, grid.clientHeight].map((side) => side - 24 + GAP);
  columns = Math.max(Math.floor(width / (CARD + GAP)), 1);
  grid.style.gridTemplateColumns = `repeat(${columns}, minmax(0, 1fr))`;
  return columns * Math.max(Math.floor(height / (width / columns + CAPTION)), 1);
}

/** A square round the finding, as a box. */
function surroundings({ label, proposal }, aspect) {
  const edges = [label, proposal].filter(Boolean).map(({ box }) => edgesOf(box));
  const [left, top] = [0, 1].map((i) => Math.min(...edges.map((edge) => edge[i])));
  const [right, bottom] = [2, 3].map((i) => Math.max(...edges.map((edge) => edge[i])));
  const longest = Math.max(right - left, (bottom - top) / aspect);
  const w = Math.max(Math.min(CONTEXT * longest, 1, 1 / aspect), 1.1 * longest);
  const centre = (middle, size) => (size >= 1 ? 0.5 : clamp(middle, size / 2, 1 - size / 2));
  return [centre((left + right) / 2, w), centre((top + bottom) / 2, w * aspect), w, w * aspect];
}

async function paintCard(canvas, finding) {
  const [{ width, height }] = await Promise.all([
    ask(`images/${finding.key}/size`),
    load(finding.key),
  ]);
  const [x, y, w, h] = surroundings(finding, width / height);
  const crop = new Image();
  crop.src = `api/images/${finding.key}/crop?${new URLSearchParams({ x, y, w, h })}`;
  await crop.decode();
  const context = canvas.getContext("2d");
  context.drawImage(crop, 0, 0, SIDE, SIDE);
  const place = (box) => {
    const [left, top] = edgesOf(box);
    return [(left - x) / w + 0.5, (top - y) / h + 0.5, box[2] / w, box[3] / h].map((v) => v * SIDE);
  };
  context.globalAlpha = 0.4;
  paintShapes(context, place, annotationOf(finding.key).boxes, false);
  context.globalAlpha = 1;
  paintFinding(context, place, finding, false);
}

function cardOf(finding) {
  if (cards.has(finding)) return cards.get(finding);
  const canvas = element("canvas", { width: SIDE, height: SIDE });
  const title = `${actionOf(finding)}, in ${state.images.get(finding.key)?.name}. Score ${finding.score}.`;
  const properties = { className: `card ${finding.kind}`, role: "checkbox", title };
  const node = element("div", properties, canvas, element("div", { className: "one-line" }));
  const card = { node, isLoaded: false, isAccepted: true };
  node.onclick = () => toggle([finding]);
  node.ondblclick = () => gridView.onInspect(finding);
  paintCard(canvas, finding).then(
    () => {
      card.isLoaded = true;
      changed();
    },
    (error) => complain(`A finding cannot be shown, so it stays undecided: ${error.message}`),
  );
  cards.set(finding, card);
  return card;
}

function toggle(findings) {
  for (const card of findings.map(cardOf)) card.isAccepted = !card.isAccepted;
  changed();
}

const seen = () => shown.filter((finding) => cardOf(finding).isLoaded);

export const gridView = {
  onInspect: null,
  enter() {
    page = 0;
    cursor = -1;
  },
  step(by) {
    page = Math.max(page + by, 0);
    changed();
  },
  invert: () => toggle(shown),
  reject: () => toggle(shown.slice(cursor, cursor + 1)),
  atCursor: () => shown[cursor],
  move(dx, dy) {
    cursor = cursor < 0 ? 0 : clamp(cursor + dx + dy * columns, 0, shown.length - 1);
    changed();
  },
  canConfirm: () => seen().length > 0,
  words() {
    if (!shown.length) return ["", "Accept"];
    const accepted = seen().filter((finding) => cardOf(finding).isAccepted).length;
    const rejected = seen().length - accepted;
    const words = `Accept ${accepted}${rejected ? `, reject ${rejected}` : ""}`;
    return ["Click a wrong suggestion to reject it. Double-click to edit.", words];
  },
  confirm() {
    const annotations = new Map();
    for (const finding of seen()) {
      const before = annotations.get(finding.key) ?? annotationOf(finding.key);
      annotations.set(finding.key, decided(before, finding, cardOf(finding).isAccepted));
    }
    if (annotations.size) commit(annotations);
  },
};

new ResizeObserver(() => changed()).observe(grid);

onChange(() => {
  if (state.view !== "grid") return;
  const all = queue();
  const size = capacity();
  page = clamp(Math.ceil(all.length / size) - 1, 0, page);
  shown = all.slice(page * size, (page + 1) * size);
  shown.forEach((finding, place) => {
    const { node, isAccepted } = cardOf(finding);
    Object.assign(node, { ariaChecked: isAccepted, ariaCurrent: place === cursor });
    node.lastChild.textContent = isAccepted ? actionOf(finding) : "Leave as it is";
  });
  const nodes = shown.map((finding) => cardOf(finding).node);
  if (nodes.some((node, place) => node !== grid.children[place])) grid.signature = null;
  fill(grid, nodes.length || whyEmpty(), () =>
    nodes.length ? nodes : [element("p", {}, whyEmpty())],
  );
});
