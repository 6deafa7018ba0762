// Undo and redo. A step may span images, and takes back only itself, whatever has happened since.

import { merged } from "./annotations.js";
import { state } from "./state.js";
import { annotationOf, put } from "./store.js";

const MOST_STEPS = 500;
const past = [];
const future = [];

export const canUndo = () => past.length > 0;
export const canRedo = () => future.length > 0;

/** `annotations` has the new ones by key. */
export function commit(annotations, isChecked = false) {
  const edits = [...annotations].map(([key, after]) => ({ key, before: annotationOf(key), after }));
  past.push({ edits, view: state.view, finding: state.finding });
  past.splice(0, past.length - MOST_STEPS);
  future.length = 0;
  for (const { key, after } of edits) put(key, after, isChecked);
}

function replay(source, target, from, to) {
  const step = source.pop();
  if (!step) return null;
  target.push(step);
  for (const edit of step.edits)
    put(edit.key, merged(edit[from], edit[to], annotationOf(edit.key)));
  return step;
}

export const undo = () => replay(past, future, "after", "before");
export const redo = () => replay(future, past, "before", "after");
