// Asking whose changes to keep.

import { difference } from "./annotations.js";
import { byId, counted } from "./dom.js";

let turn = Promise.resolve();

function summary(base, annotation) {
  const { added, removed } = difference(base, annotation);
  const moved = Math.min(added, removed);
  const counts = { changed: moved, added: added - moved, deleted: removed - moved };
  const parts = Object.entries(counts)
    .filter(([, count]) => count)
    .map(([verb, count]) => `${verb} ${counted(count, "box", "boxes")}`);
  if (annotation.is_done !== base.is_done) {
    parts.push(annotation.is_done ? "marked it as done" : "marked it as not done");
  }
  return parts.join(" and ") || "decided about a suggestion";
}

/** Gives "both", "mine" or "theirs". Escape keeps both, which loses nothing. */
export function askAboutConflict(name, base, mine, theirs) {
  const dialog = byId("conflict");
  turn = turn.then(() => {
    byId("conflict-words").textContent =
      `In ${name}, another tab or program ${summary(base, theirs)}, ` +
      `while you ${summary(base, mine)}.`;
    dialog.returnValue = "";
    dialog.showModal();
    return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue || "both")));
  });
  return turn;
}
