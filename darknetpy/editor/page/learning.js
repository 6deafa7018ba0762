// The Model panel: training, its scores, and whether more labels still help.

import { ask } from "./api.js";
import { button, byId, counted, element, fill } from "./dom.js";
import { complain } from "./messages.js";
import { changed, onChange, state } from "./state.js";

const MOST_BARS = 7;
const FEW_SCORED = 20;
const TALLEST = 46; // pixels

function post(path, body = {}) {
  ask(path, "POST", body).then(
    (project) => changed({ project }),
    (error) => complain(error.message),
  );
}

export const trainOrStop = () => post(state.project.job ? "jobs/stop" : "jobs/fit");
export const audit = () => post("jobs/audit");

byId("automatic").onchange = ({ target }) => post("automatic", { is_automatic: target.checked });

function words({
  job,
  has_model,
  known_names,
  is_automatic,
  due_at,
  rounds,
  has_levelled_off,
  scored,
}) {
  if (job)
    return job.name === "fit"
      ? "Training. You can go on labelling."
      : `Looking for errors… ${job.line}`;
  if (has_levelled_off) {
    return "More labels have stopped raising the score. Look for errors in them, or run a longer fit.";
  }
  let now = "It proposes the boxes of new images.";
  if (rounds.at(-1)?.is_taken === false) now = "The last training did not beat it.";
  if (scored < FEW_SCORED) now += ` Its score rests on only ${counted(scored, "image")}.`;
  if (!has_model) {
    now = known_names.length
      ? `The pretrained model proposes ${known_names.join(", ")}.`
      : "There is none yet.";
  }
  const isReachable = is_automatic && due_at <= state.images.size;
  return isReachable ? `${now} Training starts when ${counted(due_at, "image")} are done.` : now;
}

function bar({ images, score }) {
  const title = `${(100 * score).toFixed(1)}% with ${counted(images, "image")}`;
  const column = element("i", { style: { height: `${Math.max(score * TALLEST, 1)}px` } });
  return element("div", { title }, column, images);
}

onChange(() => {
  const { job, rounds, is_automatic, has_model, score } = state.project;
  byId("score").textContent = score == null ? "" : `${(100 * score).toFixed(1)}% mAP`;
  fill(byId("rounds"), rounds, () => (rounds.length > 1 ? rounds.slice(-MOST_BARS).map(bar) : []));
  byId("model-words").textContent = words(state.project);
  Object.assign(byId("job-bar"), { hidden: job?.progress == null, value: job?.progress ?? 0 });
  byId("automatic").checked = is_automatic;
  button("train").textContent = job ? "Stop" : "Train now";
  button("audit").disabled = Boolean(job) || !has_model;
});
