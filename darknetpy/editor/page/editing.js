// The edits of the image on the stage.

import { finished, replaced, unanswered, withRejection } from "./annotations.js";
import { edgesOf, fromEdges, moved } from "./boxes.js";
import { commit } from "./history.js";
import { changed, state } from "./state.js";
import { annotationOf } from "./store.js";

export const current = () => (state.picture ? annotationOf(state.key) : undefined);

let memo = {};

/** Those that are drawn as unconfirmed. */
export function openProposals() {
  const annotation = current();
  if (!annotation || annotation.is_done) return [];
  const { proposals } = state;
  if (memo.annotation !== annotation || memo.proposals !== proposals) {
    memo = { annotation, proposals, open: unanswered(annotation, proposals) };
  }
  return memo.open;
}

export const shapes = () => [...(current()?.boxes ?? []), ...openProposals()];

/** Null, if the selected box has gone meanwhile. */
export const selection = () => (shapes().includes(state.selected) ? state.selected : null);

/** Replaces a box or a proposal. Either may be null. A proposal that is touched is confirmed. */
export function edit(old, now) {
  let annotation = replaced(current(), old, now);
  if (!annotation.is_done) {
    // What has been deleted or moved away must not come back as a proposal.
    const open = new Set(openProposals().filter((proposal) => proposal !== old));
    const answered = state.proposals.filter((proposal) => !open.has(proposal));
    for (const proposal of unanswered(annotation, answered)) {
      annotation = withRejection(annotation, "missing", proposal);
    }
  }
  commit([[state.key, annotation]]);
  changed({ selected: now });
}

function editSelected(change) {
  const old = selection();
  if (old) edit(old, change && { name: old.name, box: old.box, ...change(old) });
}

export const deleteSelected = () => editSelected(null);

export function acceptSelected() {
  if (!openProposals().includes(state.selected)) return;
  editSelected(() => ({}));
  changed({ selected: openProposals()[0] ?? null });
}

export function chooseClass(name) {
  if (state.selected?.name !== name) editSelected(() => ({ name }));
  changed({ className: name });
}

export const nudge = (dx, dy) => editSelected(({ box }) => ({ box: moved(box, dx, dy) }));

/** By its right and bottom edges. */
export function stretch(dx, dy) {
  editSelected(({ box }) => {
    const [left, top, right, bottom] = edgesOf(box);
    const far = (low, high, step) => Math.max(high + step, low + Math.abs(step));
    return { box: fromEdges([left, top, far(left, right, dx), far(top, bottom, dy)]) };
  });
}

/** From the top left. */
export function selectNext(step) {
  const all = shapes().sort((a, b) => a.box[1] - b.box[1] || a.box[0] - b.box[0]);
  const place = all.indexOf(state.selected);
  changed({
    selected: all.at(place < 0 ? Math.min(step, 0) : (place + step) % all.length) ?? null,
  });
}

export function finish() {
  commit([[state.key, finished(current(), openProposals())]], true);
}

export function markBackground() {
  commit([[state.key, { ...current(), boxes: [], is_done: true }]], true);
}

export function reopen() {
  commit([[state.key, { ...current(), is_done: false }]]);
}
