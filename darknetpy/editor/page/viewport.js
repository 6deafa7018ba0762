// Zoom and pan: between the stage's pixels and places in the image, from 0 to 1.

import { clamp, edgesOf } from "./boxes.js";

const MARGIN = 14;
const MOST_ZOOM = 40;

export class Viewport {
  width = 1; // of the stage
  height = 1;
  imageWidth = 1;
  imageHeight = 1;
  scale = 1;
  left = 0; // of the image, on the stage
  top = 0;

  get fitScale() {
    const room = (side) => Math.max(side - 2 * MARGIN, 1);
    return Math.min(room(this.width) / this.imageWidth, room(this.height) / this.imageHeight);
  }

  /** The image's size on the stage. */
  get size() {
    return [this.imageWidth * this.scale, this.imageHeight * this.scale];
  }

  toImage(x, y) {
    const [width, height] = this.size;
    return [(x - this.left) / width, (y - this.top) / height];
  }

  /** A box's left, top, width and height on the stage. */
  rectangle([x, y, w, h]) {
    const width = this.imageWidth * this.scale;
    const height = this.imageHeight * this.scale;
    return [
      this.left + (x - w / 2) * width,
      this.top + (y - h / 2) * height,
      w * width,
      h * height,
    ];
  }

  fit() {
    this.scale = this.fitScale;
    this.pan(0, 0);
  }

  zoom(factor, x = this.width / 2, y = this.height / 2) {
    const scale = clamp(this.scale * factor, this.fitScale, Math.max(MOST_ZOOM, this.fitScale));
    const growth = scale / this.scale;
    this.scale = scale;
    this.pan((x - this.left) * (1 - growth), (y - this.top) * (1 - growth));
  }

  /** An image that fits stays in the middle, and a larger one keeps the stage covered. */
  pan(dx, dy) {
    const along = (start, size, side) =>
      size <= side - 2 * MARGIN ? (side - size) / 2 : clamp(start, side - MARGIN - size, MARGIN);
    this.left = along(this.left + dx, this.size[0], this.width);
    this.top = along(this.top + dy, this.size[1], this.height);
  }

  /** Brings a box to the middle, unless it is all in view. */
  reveal(box) {
    const [x0, y0] = this.toImage(0, 0);
    const [x1, y1] = this.toImage(this.width, this.height);
    const [left, top, right, bottom] = edgesOf(box);
    if (left >= x0 && top >= y0 && right <= x1 && bottom <= y1) return;
    this.pan(((x0 + x1) / 2 - box[0]) * this.size[0], ((y0 + y1) / 2 - box[1]) * this.size[1]);
  }
}
