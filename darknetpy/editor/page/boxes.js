// A box is [x, y, w, h]: its centre and size, from 0 to 1, as in a label file.

const ROUNDING = 6e-4;

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export const edgesOf = ([x, y, w, h]) => [x - w / 2, y - h / 2, x + w / 2, y + h / 2];

/** From any two opposite corners, cut to the image. */
export function fromEdges(edges) {
  const [x0, y0, x1, y1] = edges.map((value) => clamp(value, 0, 1));
  const box = [(x0 + x1) / 2, (y0 + y1) / 2, Math.abs(x1 - x0), Math.abs(y1 - y0)];
  return box.map((value) => Number(value.toFixed(6)));
}

/** It stops at the image's edge. */
export function moved([x, y, w, h], dx, dy) {
  const along = (centre, size) => (size >= 1 ? 0.5 : clamp(centre, size / 2, 1 - size / 2));
  return fromEdges(edgesOf([along(x + dx, w), along(y + dy, h), w, h]));
}

export function iou(a, b) {
  const shared = (i) =>
    Math.min(a[i] + a[i + 2] / 2, b[i] + b[i + 2] / 2) -
    Math.max(a[i] - a[i + 2] / 2, b[i] - b[i + 2] / 2);
  const width = shared(0);
  if (width <= 0) return 0;
  const area = width * Math.max(shared(1), 0);
  return area / (a[2] * a[3] + b[2] * b[3] - area);
}

export const isSame = (a, b) =>
  a.name === b.name && a.box.every((value, i) => Math.abs(value - b.box[i]) <= ROUNDING);
