// All that a key or a button can do.

import { fromEdges } from "./boxes.js";
import { askForClass } from "./classes.js";
import { byId } from "./dom.js";
import { cancelDrag } from "./dragging.js";
import * as editing from "./editing.js";
import { findingsView } from "./findings.js";
import { gridView } from "./grid.js";
import * as history from "./history.js";
import { labelView } from "./labelling.js";
import { audit, trainOrStop } from "./learning.js";
import { propose, showNote } from "./opening.js";
import { pointer, repaint, viewport } from "./stage.js";
import { changed, state } from "./state.js";
import { detailsOf } from "./store.js";

const ZOOM = 1.4;
const NUDGE = 2; // pixels of the stage
const HASTE = 4; // times as far, while the key is held
const PAN = 80;

const VIEWS = { label: labelView, findings: findingsView, grid: gridView };
export const view = () => VIEWS[state.view];

export function enter(name, at) {
  if (name === "grid") showNote("");
  changed({ view: name });
  view().enter(at);
}

gridView.onInspect = (finding) => enter("findings", finding);

/** Goes to where the step was made, so that what has changed can be seen. */
function showStep(step) {
  if (step) enter(step.view, step.view === "label" ? step.edits[0].key : step.finding);
}

function look(action) {
  action();
  repaint();
}

/** On the selected box, or else on the pointer. */
function zoom(factor) {
  const selected = editing.selection();
  const [left, top, width, height] = selected ? viewport.rectangle(selected.box) : [];
  const centre = selected ? [left + width / 2, top + height / 2] : (pointer.at ?? []);
  look(() => viewport.zoom(factor, ...centre));
}

/** Arrows move what is selected. Otherwise they pan a zoomed image, or go to the next. */
function arrow(dx, dy, event) {
  if (state.view === "grid") return gridView.move(dx, dy);
  if (editing.selection()) {
    const distance = NUDGE * (event.repeat ? HASTE : 1);
    const [width, height] = viewport.size;
    const change = event.shiftKey ? editing.stretch : editing.nudge;
    return change((dx * distance) / width, (dy * distance) / height);
  }
  if (viewport.scale > viewport.fitScale) return look(() => viewport.pan(-dx * PAN, -dy * PAN));
  view().step(dx + dy);
}

function newBox() {
  if (!editing.current()) return;
  const corner = (share) => viewport.toImage(share * viewport.width, share * viewport.height);
  const box = fromEdges([...corner(0.45), ...corner(0.55)]);
  if (state.className) editing.edit(null, { name: state.className, box });
  else askForClass(box);
}

export const canReopen = () =>
  Boolean(editing.current()?.is_done && detailsOf(state.key).can_reopen);

function reopen() {
  if (!canReopen()) return;
  editing.reopen();
  propose();
}

function focusFilter() {
  byId(state.view === "label" ? "image-search" : "finding-kind").focus();
}

const command = (keys, words, run, repeats = false) => ({ keys, words, run, repeats });

// By the name that a button gives as data-command. The help lists those that have words.
export const COMMANDS = {
  confirm: command(["Enter"], "Done, with the dashed boxes; or accept the finding", () =>
    view().confirm(),
  ),
  reject: command(["X"], "Reject the finding", () => view().reject?.()),
  background: command(["B"], "Background: done, with no boxes", () => view().background?.()),
  reopen: command(["U"], "Not done after all", reopen),
  previous: command(["A", "PageUp"], "Previous image or finding", () => view().step(-1), true),
  next: command(["D", "PageDown"], "Next image or finding", () => view().step(1), true),
  newBox: command(["N"], "New box", newBox),
  previousBox: command(["Q"], "Select the previous box", () => editing.selectNext(-1), true),
  nextBox: command(["E"], "Select the next box", () => editing.selectNext(1), true),
  deselect: command(
    ["Escape"],
    "Select nothing",
    () => cancelDrag() || changed({ selected: null }),
  ),
  remove: command(["Delete", "Backspace"], "Delete the box", editing.deleteSelected),
  accept: command(["Y"], "Confirm one dashed box", editing.acceptSelected),
  left: command(["ArrowLeft"], "", (event) => arrow(-1, 0, event), true),
  right: command(["ArrowRight"], "", (event) => arrow(1, 0, event), true),
  up: command(["ArrowUp"], "", (event) => arrow(0, -1, event), true),
  down: command(["ArrowDown"], "", (event) => arrow(0, 1, event), true),
  findClass: command(["C"], "Find or add a class", () => askForClass()),
  undo: command(["Ctrl+Z"], "Undo", () => showStep(history.undo()), true),
  redo: command(["Ctrl+Y"], "Redo", () => showStep(history.redo()), true),
  zoomIn: command(["W", "+"], "Zoom in", () => zoom(ZOOM), true),
  zoomOut: command(["S", "-"], "Zoom out", () => zoom(1 / ZOOM), true),
  fit: command(["F"], "Show the whole image", () => look(() => viewport.fit())),
  hide: command(["H"], "Hide or show the boxes", () => changed({ showsBoxes: !state.showsBoxes })),
  labelView: command(["L"], "Label", () => enter("label", state.key)),
  findingsView: command(["R"], "Review the findings", () => enter("findings", view().atCursor?.())),
  gridView: command(["G"], "Grid of findings", () => enter("grid")),
  invert: command(["I"], "In the grid, swap accepted and rejected", () => view().invert?.()),
  filter: command(["V"], "Go to the filters", focusFilter),
  train: command(["T"], "Train now, or stop", trainOrStop),
  audit: command(["O"], "Look for errors", audit),
  help: command(["K", "?"], "These keys", () => byId("help").showModal()),
};
