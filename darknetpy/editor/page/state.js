// What the page shows. Whoever changes it calls `changed`, and each part then redraws itself.

export const state = {
  view: "label", // or "findings" or "grid"
  project: null, // as the server last described it
  images: new Map(), // by key: { key, name, is_done }
  findings: [], // { key, kind, score, label, proposal }
  key: null, // of the image on the stage
  picture: null,
  note: "", // in place of the picture
  proposals: [], // for that image: { name, box, score }
  isProposing: false,
  finding: null, // on the stage
  selected: null, // a box or a proposal
  unnamed: null, // a box that waits for the project's first class
  className: null, // of the next box
  showsBoxes: true,
};

const listeners = [];
let isDue = false;

export const onChange = (listener) => listeners.push(listener);

export function changed(values = {}) {
  Object.assign(state, values);
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    if (state.project) for (const listener of listeners) listener();
  });
}
