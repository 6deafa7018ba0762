// Putting an image on the stage. The next ones are fetched ahead, so that they show at once.

import { Offline, ask } from "./api.js";
import { complain, dismiss } from "./messages.js";
import { changed, state } from "./state.js";
import { annotationOf, detailsOf, load } from "./store.js";

const KEPT = 5; // pictures, which may be large
const pictures = new Map();
const proposals = new Map();
let opening = 0;

function remembered(cache, key, fetch) {
  const promise = cache.get(key) ?? fetch();
  promise.catch(() => cache.delete(key));
  cache.delete(key);
  cache.set(key, promise);
  if (cache.size > KEPT) cache.delete(cache.keys().next().value);
  return promise;
}

const pictureOf = (key) =>
  remembered(pictures, key, async () => {
    const picture = Object.assign(new Image(), { alt: "", src: `api/images/${key}/picture` });
    await new Promise((resolve, reject) => {
      picture.onload = resolve;
      const unshown = () =>
        reject(new Error("This browser cannot show it. Save it again as a JPEG."));
      picture.onerror = () => ask(`images/${key}/size`).then(unshown, reject); // which says why
    });
    picture.decode().catch(() => {}); // ahead of its turn, if there is the memory
    return picture;
  });

const proposalsOf = (key) => remembered(proposals, key, () => ask(`images/${key}/proposals`));

const wantsProposals = (key) => state.project.stamps.model && !state.images.get(key)?.is_done;

/** `ahead` are the keys that are likely to follow. */
export async function open(key, ahead = [], finding = null) {
  const turn = ++opening;
  const isNew = key !== state.key;
  const fresh = load(key);
  fresh.catch(() => {}); // what is already known can be shown without it
  let picture = null;
  let note = "";
  try {
    [picture] = await Promise.all([pictureOf(key), annotationOf(key) ?? fresh]);
  } catch (error) {
    note = error instanceof Offline ? "This image cannot be fetched just now." : error.message;
  }
  if (turn !== opening) return;
  changed({ key, picture, note, finding, selected: null, proposals: isNew ? [] : state.proposals });
  history.replaceState(null, "", `#${key}`);
  dismiss("image");
  for (const warning of detailsOf(key)?.warnings ?? []) complain(warning, "image");
  for (const next of ahead) Promise.allSettled([pictureOf(next), load(next)]);
  if (picture) await propose();
  for (const next of ahead.filter(wantsProposals)) {
    if (turn === opening) await proposalsOf(next).catch(() => {});
  }
}

export function showNote(note) {
  opening++;
  changed({ key: null, picture: null, note, finding: null, selected: null, proposals: [] });
}

let lastProblem;

export async function propose() {
  const key = state.key;
  if (!key || !wantsProposals(key) || state.proposals.length) return;
  changed({ isProposing: true });
  try {
    const found = await proposalsOf(key);
    if (key === state.key) changed({ proposals: found });
  } catch (error) {
    if (error instanceof Offline || error.message === lastProblem) return;
    lastProblem = error.message;
    complain(`The model cannot propose boxes: ${error.message}`);
  } finally {
    if (key === state.key) changed({ isProposing: false });
  }
}

/** Proposals that are on the stage stay, since a person may be checking them. */
export function takeUpModel() {
  proposals.clear();
  propose();
}
