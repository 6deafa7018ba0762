// From keys and buttons to commands, on any keyboard layout.

import { COMMANDS } from "./commands.js";
import { byId, element } from "./dom.js";
import { chooseClass } from "./editing.js";
import { state } from "./state.js";

/** A Latin letter goes by what it types. Digits, and other alphabets' letters, go by their place. */
function nameOf({ key, code, ctrlKey, metaKey, shiftKey }) {
  let name = key;
  if (/^[a-z]$/i.test(key)) name = key.toUpperCase();
  else if (/^(Digit|Numpad)\d$/.test(code) && (key.length === 1 || key === "Dead"))
    name = code.at(-1);
  else if (/^Key/.test(code) && !/^[ -~]$/.test(key)) name = code.at(-1);
  else if (key === "=") name = "+";
  if (!ctrlKey && !metaKey) return name;
  return name === "Z" && shiftKey ? "Ctrl+Y" : `Ctrl+${name}`;
}

addEventListener("keydown", (event) => {
  const { target } = event;
  if (!state.project || event.altKey || document.querySelector("dialog[open]")) return;
  if (target.matches("input, select")) {
    if (["Escape", "Enter"].includes(event.key)) target.blur();
    if (target.matches("input:not([type=range], [type=checkbox])")) return;
    if (/^(Arrow|Enter| )/.test(event.key)) return;
  }
  if (target.matches("button") && ["Enter", " "].includes(event.key)) return;
  const name = nameOf(event);
  if (/^\d$/.test(name)) {
    const chosen = state.project.names[(Number(name) + 9) % 10];
    return chosen && chooseClass(chosen);
  }
  const command = Object.values(COMMANDS).find(({ keys }) => keys.includes(name));
  if (!command) return;
  event.preventDefault();
  if (command.repeats || !event.repeat) command.run(event);
});

for (const button of document.querySelectorAll("[data-command]")) {
  const { keys, words, run } = COMMANDS[button.dataset.command];
  button.title = `${words} (${keys[0]})`;
  button.onclick = (event) => {
    if (event.detail) button.blur(); // so that Enter means Done, and not this button again
    run(event);
  };
}

const rows = Object.values(COMMANDS).filter(({ words }) => words);
rows.splice(
  rows.indexOf(COMMANDS.findClass),
  0,
  { keys: ["Arrows"], words: "Move the box, pan, or move in the grid" },
  { keys: ["Shift", "Arrows"], words: "Resize the box" },
  { keys: ["1 … 0"], words: "Set the class of the box, and of the next" },
);
for (const { keys, words } of rows) {
  const names = keys.map((key) => element("kbd", {}, key));
  byId("keys").append(element("div", {}, element("dt", {}, ...names), element("dd", {}, words)));
}
