// The Findings view: the likely errors as a queue, with their filters.

import { decided, isOpen } from "./annotations.js";
import { ask } from "./api.js";
import { byId, element, fill } from "./dom.js";
import { current } from "./editing.js";
import { commit } from "./history.js";
import { LongList } from "./list.js";
import { open, showNote } from "./opening.js";
import { actionOf } from "./painting.js";
import { changed, onChange, state } from "./state.js";
import { annotationOf } from "./store.js";

const KINDS = {
  missing: "Missing box",
  spurious: "Box on nothing",
  wrong_class: "Wrong class",
  misplaced: "Misplaced box",
};
const QUESTIONS = {
  missing: () => "Is this box missing?",
  spurious: () => "Is this box on nothing?",
  wrong_class: ({ proposal }) => `Is this ${proposal.name}?`,
  misplaced: () => "Does the blue box fit better than the red?",
};
const VERBS = { missing: "Add", spurious: "Delete", wrong_class: "Change", misplaced: "Move" };

const filters = {
  kind: byId("finding-kind"),
  name: byId("finding-class"),
  score: byId("finding-score"),
};
let wanted = null; // the finding that was last asked for

export async function fetchFindings() {
  changed({ findings: await ask("findings") });
}

/** The server has left out those that were decided before. */
const isUndecided = (finding) =>
  !annotationOf(finding.key) || isOpen(annotationOf(finding.key), finding);

const passes = ({ kind, label, proposal, score }) =>
  ["", kind].includes(filters.kind.value) &&
  ["", label?.name, proposal?.name].includes(filters.name.value) &&
  score >= filters.score.valueAsNumber;

export const queue = () =>
  state.findings.filter((finding) => passes(finding) && isUndecided(finding));

export function whyEmpty() {
  if (state.project.job?.name === "audit") return "Looking for errors…";
  if (state.findings.some(isUndecided)) return "No finding passes the filters. Try a lower score.";
  if (state.project.stamps.findings)
    return "Nothing is left to decide. Train, and then look for errors again.";
  return state.project.has_model
    ? "The model can check the labels. Choose “Look for errors”."
    : "Once there is a model, it can check the labels for you.";
}

function show(finding) {
  wanted = finding;
  if (!finding) return showNote(whyEmpty());
  const rest = queue();
  const next = rest.indexOf(finding) + 1;
  open(
    finding.key,
    rest.slice(next, next + 2).map(({ key }) => key),
    finding,
  );
}

function neighbour(by) {
  const all = state.findings.filter((x) => x === wanted || (passes(x) && isUndecided(x)));
  return all[all.indexOf(wanted) + by];
}

const isReady = () => Boolean(current() && state.finding && state.finding === wanted);

/** A finding that has been mended by hand needs no decision. */
function decide(isAccepted) {
  if (!isReady()) return;
  if (isUndecided(wanted)) commit([[state.key, decided(current(), wanted, isAccepted)]]);
  show(neighbour(1) ?? queue()[0]);
}

export const findingsView = {
  enter: (finding) => show(finding ?? queue()[0]),
  step: (by) => neighbour(by) && show(neighbour(by)),
  confirm: () => decide(true),
  reject: () => decide(false),
  canConfirm: isReady,
  words() {
    const { finding } = state;
    if (!finding) return ["", "Accept"];
    if (!isUndecided(finding)) return ["This one is settled.", "Next"];
    return [QUESTIONS[finding.kind](finding), VERBS[finding.kind]];
  },
};

const list = new LongList(
  byId("findings"),
  (finding) => [
    [`one-line toned ${finding.kind}`, actionOf(finding)],
    ["count", finding.score.toFixed(2)],
  ],
  show,
);

export function onFilter(listener) {
  for (const filter of Object.values(filters)) filter.onchange = listener;
  filters.score.oninput = () => changed();
}

function offer(select, options) {
  const chosen = select.value;
  fill(select, options, () =>
    options.map(([value, text]) => element("option", { value, selected: value === chosen }, text)),
  );
}

onChange(() => {
  offer(filters.kind, [["", "Every kind"], ...Object.entries(KINDS)]);
  offer(filters.name, [["", "Every class"], ...state.project.names.map((name) => [name, name])]);
  const shown = queue();
  const count = shown.length.toLocaleString("en");
  byId("open-count").textContent = shown.length ? count : "";
  if (state.view === "label") return;
  byId("shown-count").textContent =
    `${count} of ${state.findings.filter(isUndecided).length.toLocaleString("en")}`;
  byId("least-score").value = filters.score.valueAsNumber.toFixed(2);
  list.show(shown, state.finding);
  if (state.view === "findings" && !wanted && state.note !== whyEmpty()) showNote(whyEmpty());
});
