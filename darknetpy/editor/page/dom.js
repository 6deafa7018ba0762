// Building the page. Text is only ever added as text, so a name cannot become markup.

export const byId = (id) => document.getElementById(id);

export const button = (command) => document.querySelector(`[data-command="${command}"]`);

export function element(tag, properties = {}, ...children) {
  const { style, ...rest } = properties;
  const made = Object.assign(document.createElement(tag), rest);
  Object.assign(made.style, style);
  made.append(...children);
  return made;
}

export const span = (className, text) => element("span", { className }, text);

export const counted = (count, one, many = `${one}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

/** Redraws only what has changed, so that a click is never lost to a redrawing. */
export function fill(parent, content, make) {
  const signature = JSON.stringify(content);
  if (parent.signature === signature) return;
  parent.signature = signature;
  parent.replaceChildren(...make());
}
