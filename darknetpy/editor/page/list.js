// A list of any length, of which only the rows in view exist.

import { element, fill } from "./dom.js";

const ROW = 30; // pixels, as in layout.css

export class LongList {
  #items = [];
  #current = null;

  /** `cells` gives an item's [class, text] pairs. */
  constructor(parent, cells, onChoose) {
    Object.assign(this, { parent, cells, onChoose });
    this.rows = parent.appendChild(element("div"));
    parent.onscroll = () => this.#draw();
    new ResizeObserver(() => this.#draw()).observe(parent);
  }

  show(items, current) {
    const { parent } = this;
    this.#items = items;
    this.rows.style.height = `${items.length * ROW}px`;
    const top = items.indexOf(current) * ROW;
    const isHidden = top < parent.scrollTop || top + ROW > parent.scrollTop + parent.clientHeight;
    if (current !== this.#current && top >= 0 && isHidden) {
      parent.scrollTop = top - parent.clientHeight / 3;
    }
    this.#current = current;
    this.#draw();
  }

  #draw() {
    const first = Math.floor(this.parent.scrollTop / ROW);
    const items = this.#items.slice(first, first + this.parent.clientHeight / ROW + 2);
    const rows = items.map((item) => [this.cells(item), item === this.#current]);
    fill(this.rows, [first, rows], () =>
      rows.map(([cells, ariaCurrent], place) => {
        const style = { top: `${(first + place) * ROW}px` };
        const onclick = () => this.onChoose(this.#items[first + place]);
        const spans = cells.map(([className, text]) =>
          element("span", { className, title: text }, text),
        );
        return element("div", { className: "item", style, ariaCurrent, onclick }, ...spans);
      }),
    );
  }
}
