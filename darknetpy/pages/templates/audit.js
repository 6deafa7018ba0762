const main = document.querySelector("main");
const cards = [...document.querySelectorAll(".finding")];
let current = 0;

function moveTo(place) {
  cards[current]?.classList.remove("current");
  current = Math.max(0, Math.min(place, cards.length - 1));
  cards[current]?.classList.add("current");
}

function count() {
  const of = (decision) => cards.filter((card) => card.dataset.decision === decision).length;
  document.getElementById("count").textContent = `${of("accept")} accepted, ${of("reject")} rejected`;
}

// The browser keeps the decisions too, so that closing the page loses none.
function decide(decision, step) {
  if (!cards.length) return;
  cards[current].dataset.decision = decision;
  count();
  go(step);
  localStorage.setItem(main.dataset.key, JSON.stringify(cards.map((card) => card.dataset.decision)));
}

function go(step) {
  moveTo(current + step);
  cards[current]?.scrollIntoView({ block: "nearest" });
}

function save() {
  const decided = cards.filter((card) => card.dataset.decision);
  const rows = decided.map((card) => [...JSON.parse(card.dataset.cells), card.dataset.decision]);
  const quoted = (cell) => `"${cell.replaceAll('"', '""')}"`;
  const lines = [JSON.parse(main.dataset.columns), ...rows].map((row) => row.map(quoted).join(",") + "\n");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
  link.download = "decisions.csv";
  link.click();
}

const actions = {
  a: () => decide("accept", 1),
  r: () => decide("reject", 1),
  u: () => decide("", 0),
  s: save,
  arrowright: () => go(1),
  arrowleft: () => go(-1),
};
document.addEventListener("keydown", (event) => {
  const action = actions[event.key.toLowerCase()];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});
document.getElementById("save").addEventListener("click", save);
cards.forEach((card, place) => card.addEventListener("click", (event) => {
  moveTo(place);
  if (event.target.value) decide(event.target.value, 1);
}));

const kept = JSON.parse(localStorage.getItem(main.dataset.key)) ?? [];
cards.forEach((card, place) => { card.dataset.decision = kept[place] ?? ""; });
moveTo(cards.findIndex((card) => !card.dataset.decision));
count();
