// The bars round the stage, which say where things stand.

import { canReopen, view } from "./commands.js";
import { button, byId, counted, fill, span } from "./dom.js";
import { current, openProposals, selection } from "./editing.js";
import { canRedo, canUndo } from "./history.js";
import { onChange, state } from "./state.js";
import { countUnsaved, detailsOf, isStuck } from "./store.js";

function badges() {
  const annotation = current();
  if (!annotation) return [];
  const made = [];
  if (!annotation.is_done) made.push(["", "To do"]);
  else made.push(["done", annotation.boxes.length ? "Done" : "Background"]);
  if (annotation.is_done && detailsOf(state.key).side !== "train") made.push(["", "Scored"]);
  if (openProposals().length) made.push(["unconfirmed", `${openProposals().length} unconfirmed`]);
  else if (state.isProposing && !annotation.is_done) made.push(["", "The model is looking…"]);
  return made;
}

function hint() {
  if (!current()) return "";
  if (!state.showsBoxes) return "The boxes are hidden. H shows them.";
  if (selection()) return "A digit sets its class. Delete removes it. Esc lets go.";
  if (openProposals().length) return "Dashed boxes are the model’s. Mend them, then press Enter.";
  if (state.finding) return "You can also mend it by hand.";
  return current().boxes.length ? "Shift starts a box inside another." : "Drag round an object.";
}

function saving() {
  if (isStuck()) return `${counted(countUnsaved(), "image")} not saved`;
  return countUnsaved() ? "Saving…" : "Saved";
}

onChange(() => {
  document.body.dataset.view = state.view;
  document.title = `${state.project.title} – darknetpy review`;
  byId("title").textContent = state.project.title;
  for (const name of ["label", "findings", "grid"]) {
    button(`${name}View`).ariaCurrent = name === state.view;
  }
  Object.assign(byId("saving"), { textContent: saving(), className: isStuck() ? "stuck" : "" });
  byId("image-name").textContent = state.images.get(state.key)?.name ?? "";
  fill(byId("image-badges"), badges(), () =>
    badges().map(([tone, text]) => span(`badge ${tone}`, text)),
  );
  byId("hint").textContent = hint();
  [byId("question").textContent, byId("confirm-words").textContent] = view().words();
  button("confirm").disabled = button("reject").disabled = !view().canConfirm();
  button("confirm").classList.toggle("deleting", byId("confirm-words").textContent === "Delete");
  button("reopen").hidden = !canReopen();
  button("undo").disabled = !canUndo();
  button("redo").disabled = !canRedo();
});
