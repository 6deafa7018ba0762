// Starts the page, and keeps it in step with the server.

import { Offline, ask } from "./api.js";
import "./bars.js";
import { enter } from "./commands.js";
import { fetchFindings, onFilter } from "./findings.js";
import "./keys.js";
import { countDone, fetchImages } from "./labelling.js";
import { complain, dismiss, remark } from "./messages.js";
import { takeUpModel } from "./opening.js";
import { changed, state } from "./state.js";
import { countUnsaved, load, recover, retry } from "./store.js";

const POLL_MS = 1000;
const seen = {}; // what the page has caught up with

/** Whether the value differs from the last one given. */
function isNew(topic, value) {
  const text = JSON.stringify(value);
  const differs = seen[topic] !== text;
  seen[topic] = text;
  return differs;
}

function announce(before, { rounds, failure }) {
  if (isNew("failure", failure) && failure) complain(failure);
  if (before && rounds.length > before.rounds.length) {
    const { score, is_taken } = rounds.at(-1);
    const taken = `A better model now proposes the boxes. It scores ${(100 * score).toFixed(1)}%.`;
    remark(is_taken ? taken : "That training did not beat the model, which stays.");
  }
}

async function start() {
  await recover();
  const key = location.hash.slice(1);
  const isAllDone = countDone() === state.images.size;
  if (!key && isAllDone && state.findings.length) enter("findings");
  else enter("label", key);
}

async function catchUp() {
  const before = state.project;
  const project = await ask("state");
  const { images, model, findings } = project.stamps;
  dismiss("offline");
  retry();
  announce(before, project);
  if (isNew("project", project) || state.project !== before) changed({ project });
  if (!countUnsaved() && (isNew("images", images) || project.done !== countDone()))
    await fetchImages();
  if (isNew("model", model)) takeUpModel();
  if (isNew("findings", [findings, project.names])) {
    await fetchFindings().catch((error) => complain(error.message));
    if (state.view !== "label") enter(state.view);
  }
  if (isNew("started", true)) await start();
  else if (state.key && !state.picture) enter(state.view, state.finding ?? state.key);
  else if (state.key) await load(state.key);
}

async function poll() {
  try {
    await catchUp();
  } catch (error) {
    if (error instanceof Offline) delete seen.images;
    complain(error.message, "offline");
  }
  setTimeout(poll, POLL_MS);
}

onFilter(() => enter(state.view));
poll();
