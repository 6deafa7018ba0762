// Errors stay until they are closed or cured. Remarks go by themselves.

import { byId, element } from "./dom.js";

const REMARK_MS = 4000;
const shown = new Map();

function show(topic, text, className) {
  if (shown.get(topic)?.firstChild.textContent === text) return;
  dismiss(topic);
  const close = element("button", { className: "quiet", ariaLabel: "Close" }, "✕");
  close.onclick = () => dismiss(topic);
  shown.set(topic, element("div", { className }, text, close));
  byId("messages").append(shown.get(topic));
}

export function dismiss(topic) {
  shown.get(topic)?.remove();
  shown.delete(topic);
}

export function complain(text, topic = "error") {
  show(
    topic,
    text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1)),
    "message error",
  );
}

let timer;

export function remark(text) {
  show("remark", text, "message");
  clearTimeout(timer);
  timer = setTimeout(dismiss, REMARK_MS, "remark");
}
