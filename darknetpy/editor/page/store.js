// Each image's annotation, and saving it. An edit stays in the browser's storage until it is saved.

import { merged } from "./annotations.js";
import { Offline, ask } from "./api.js";
import { askAboutConflict } from "./conflict.js";
import { complain, dismiss } from "./messages.js";
import { changed, state } from "./state.js";

const PREFIX = `${location.pathname} `;
const TAB = crypto.randomUUID();

// By key: { saved, now, isChecked, isSaving, isStuck }. `saved` is the server's, with its version.
const records = new Map();
const unsaved = new Set();

export const annotationOf = (key) => records.get(key)?.now;
export const detailsOf = (key) => records.get(key)?.saved;
export const countUnsaved = () => unsaved.size;
export const isStuck = () => [...unsaved].some((key) => records.get(key).isStuck);

/** Reads it again, unless it has edits that are not saved. */
export async function load(key) {
  const before = records.get(key)?.saved;
  const saved = await ask(`images/${key}`);
  const record = records.get(key);
  const isOvertaken = unsaved.has(key) || record?.saved !== before;
  if (!isOvertaken && record?.saved.version !== saved.version) {
    records.set(key, { saved, now: saved });
    changed();
  }
}

/** `isChecked` says that a person has seen to the whole image. */
export function put(key, annotation, isChecked = false) {
  const record = records.get(key);
  record.now = { ...annotation };
  record.isChecked ||= isChecked;
  if (state.images.has(key)) state.images.get(key).is_done = annotation.is_done;
  unsaved.add(key);
  save(key);
  keep(key);
  changed();
}

function keep(key) {
  const name = `${PREFIX}${key} ${TAB}`;
  const { saved, now, isChecked } = records.get(key);
  if (unsaved.has(key)) localStorage.setItem(name, JSON.stringify({ key, saved, now, isChecked }));
  else localStorage.removeItem(name);
}

async function save(key) {
  const record = records.get(key);
  if (record.isSaving) return;
  record.isSaving = true;
  try {
    while (unsaved.has(key)) await send(key, record);
    record.isStuck = false;
    dismiss(key);
  } catch (error) {
    if (error instanceof Offline) complain(error.message, "offline");
    else if (record.problem !== error.message) complain(`Not saved: ${error.message}`, key);
    Object.assign(record, { isStuck: true, problem: error.message });
  }
  record.isSaving = false;
  changed();
}

async function send(key, record) {
  const { now, saved, isChecked } = record;
  const { boxes, rejected, is_done } = now;
  const body = { boxes, rejected, is_done, version: saved.version, is_checked: isChecked };
  try {
    record.saved = await ask(`images/${key}`, "PUT", body);
    if (record.now === now) {
      unsaved.delete(key);
      Object.assign(record, { isChecked: false, problem: null });
    }
  } catch (error) {
    if (error.status !== 409) throw error;
    const theirs = await ask(`images/${key}`);
    const choice = await askAboutConflict(state.images.get(key).name, saved, record.now, theirs);
    record.now = { both: merged(saved, record.now, theirs), mine: record.now, theirs }[choice];
    record.saved = theirs;
    changed({ selected: null });
  }
  keep(key);
}

export function retry() {
  for (const key of unsaved) save(key);
}

/** Takes over the edits that a closed or reloaded page could not save. */
export async function recover() {
  navigator.locks.request(TAB, () => new Promise(() => {})); // held while this page lives
  const living = (await navigator.locks.query()).held.map((lock) => lock.name);
  for (const name of Object.keys(localStorage)) {
    if (!name.startsWith(PREFIX) || living.some((tab) => name.endsWith(tab))) continue;
    const { key, saved, now, isChecked } = JSON.parse(localStorage.getItem(name));
    if (records.has(key) || !state.images.has(key)) continue;
    records.set(key, { saved, now });
    put(key, now, isChecked);
    localStorage.removeItem(name);
  }
}

addEventListener("beforeunload", (event) => isStuck() && event.preventDefault());
