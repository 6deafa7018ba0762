// An annotation is { boxes, rejected, is_done }. None is ever changed: an edit makes a new one.

import { iou, isSame } from "./boxes.js";

const SAME_PLACE = 0.6; // the IoU, as in rejections.py
const SAME_OBJECT = 0.7; // and as in corrections.py

const plain = ({ name, box }) => ({ name, box });

/** Either may be null, to add or to delete. */
export function replaced(annotation, old, now) {
  const boxes = annotation.boxes.filter((box) => box !== old);
  return { ...annotation, boxes: now ? [...boxes, now] : boxes };
}

export function withRejection(annotation, kind, { box }) {
  return { ...annotation, rejected: [...annotation.rejected, { kind, box }] };
}

const isRejected = (annotation, kind, { box }) =>
  annotation.rejected.some((x) => x.kind === kind && iou(x.box, box) >= SAME_PLACE);

/** Those that no box and no rejection has answered. */
export const unanswered = (annotation, proposals) =>
  proposals.filter(
    (proposal) =>
      !isRejected(annotation, "missing", proposal) &&
      !annotation.boxes.some(({ box }) => iou(box, proposal.box) >= SAME_PLACE),
  );

export function finished(annotation, proposals) {
  return { ...annotation, boxes: [...annotation.boxes, ...proposals.map(plain)], is_done: true };
}

export function isOpen(annotation, { kind, label, proposal }) {
  if (isRejected(annotation, kind, label ?? proposal)) return false;
  if (label) return annotation.boxes.some((box) => isSame(box, label));
  return !annotation.boxes.some(
    ({ name, box }) => name === proposal.name && iou(box, proposal.box) >= SAME_OBJECT,
  );
}

export function decided(annotation, finding, isAccepted) {
  const { kind, label, proposal } = finding;
  if (!isOpen(annotation, finding)) return annotation;
  if (!isAccepted) return withRejection(annotation, kind, label ?? proposal);
  const old = label && annotation.boxes.find((box) => isSame(box, label));
  return replaced(annotation, old, proposal && plain(proposal));
}

const identity = ({ name, kind, box }) => JSON.stringify([name ?? kind, box]);

function without(items, others) {
  const identities = new Set(others.map(identity));
  return items.filter((item) => !identities.has(identity(item)));
}

export const difference = (before, after) => ({
  added: without(after.boxes, before.boxes).length,
  removed: without(before.boxes, after.boxes).length,
});

/** `theirs`, with what changed from `base` to `mine` done to it too. */
export function merged(base, mine, theirs) {
  const merge = (part) => [
    ...without(theirs[part], without(base[part], mine[part])),
    ...without(without(mine[part], base[part]), theirs[part]),
  ];
  const is_done = mine.is_done === base.is_done ? theirs.is_done : mine.is_done;
  return { boxes: merge("boxes"), rejected: merge("rejected"), is_done };
}
