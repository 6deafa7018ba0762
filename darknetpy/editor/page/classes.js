// The list of classes, and the field that finds or adds one.

import { ask } from "./api.js";
import { byId, element, fill, span } from "./dom.js";
import { chooseClass, current, edit } from "./editing.js";
import { complain, remark } from "./messages.js";
import { colourOf } from "./painting.js";
import { changed, onChange, state } from "./state.js";

const field = byId("class-name");

export function askForClass(box = null) {
  if (box) changed({ unnamed: { box } });
  if (box) remark("What is it? Type its class, and press Enter.");
  field.focus();
}

/** The names that hold what has been typed, the closest first. */
function matches() {
  const typed = field.value.trim().toLowerCase();
  const rank = (name) => (name.toLowerCase() === typed ? -1 : name.toLowerCase().indexOf(typed));
  const names = state.project.names.filter((name) => name.toLowerCase().includes(typed));
  return names.sort((a, b) => rank(a) - rank(b));
}

function choose(name) {
  field.value = "";
  byId("stage").focus();
  if (state.unnamed) edit(null, { name, box: state.unnamed.box });
  changed({ unnamed: null });
  chooseClass(name);
}

async function add() {
  const name = field.value.trim();
  try {
    changed({ project: await ask("classes", "POST", { name }) });
    choose(name);
  } catch (error) {
    complain(error.message);
  }
}

field.oninput = () => changed();

field.onkeydown = (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  event.stopPropagation();
  if (!field.value.trim()) byId("stage").focus();
  else if (matches().length && !event.shiftKey) choose(matches()[0]);
  else add();
};

function row(name, count, isCurrent) {
  const number = state.project.names.indexOf(name) + 1;
  return element(
    "button",
    { className: "item", title: name, ariaCurrent: isCurrent, onclick: () => choose(name) },
    element("span", { className: "swatch", style: { background: colourOf(name) } }),
    span("one-line", name),
    span("count", count || ""),
    number <= 10 ? element("kbd", {}, number % 10) : "",
  );
}

onChange(() => {
  const { names } = state.project;
  if (!names.includes(state.className)) state.className = names[0] ?? null;
  const typed = field.value.trim();
  const boxes = Map.groupBy(current()?.boxes ?? [], ({ name }) => name);
  const rows = matches().map((name, place) => [
    name,
    boxes.get(name)?.length,
    typed ? place === 0 : name === state.className,
  ]);
  fill(byId("classes"), [rows, typed], () => {
    const made = rows.map((cells) => row(...cells));
    if (!typed || names.includes(typed)) return made;
    const key = element("kbd", {}, rows.length ? "⇧ Enter" : "Enter");
    const properties = { className: "item", ariaCurrent: !rows.length, onclick: add };
    return [...made, element("button", properties, span("one-line", `Add “${typed}”`), key)];
  });
});
