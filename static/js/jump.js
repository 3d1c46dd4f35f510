// The dialog for jumping to an agent, which "/" opens. The focus stays in its box, and the arrow keys move the choice.

import { byId } from "./dom.js";

const dialog = byId("jump");
const box = byId("jump-query");
const offers = () => [...byId("jump-offers").children];
const chosen = () => offers().findIndex((offer) => offer.ariaSelected === "true");

let offeredFor = null; // the text that the listed results belong to
let goesOnArrival = false; // Enter was pressed before the results for the typed text had arrived

function open() {
  box.value = "";
  offeredFor = null;
  goesOnArrival = false;
  byId("jump-offers").replaceChildren();
  choose(0);
  dialog.showModal();
  htmx.trigger(box, "opened");
}

function choose(index) {
  const all = offers();
  const choice = all.at(index % all.length);
  for (const offer of all) offer.ariaSelected = offer === choice;
  box.ariaExpanded = Boolean(choice);
  box.setAttribute("aria-activedescendant", choice?.id ?? "");
  choice?.scrollIntoView({ block: "nearest" });
}

function go() {
  goesOnArrival = offeredFor !== box.value;
  if (!goesOnArrival) offers()[chosen()]?.click();
}

addEventListener("keydown", (event) => {
  const typing = event.target.closest("input:not([type=checkbox], [type=radio]), textarea, select");
  if (event.key !== "/" || typing || dialog.open || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  open();
});

byId("open-jump").addEventListener("click", open);

box.addEventListener("keydown", (event) => {
  if (event.isComposing) return; // these keys belong to the input method then
  if (event.key === "ArrowDown") choose(chosen() + 1);
  else if (event.key === "ArrowUp") choose(chosen() - 1);
  else if (event.key === "Enter") go();
  else return;
  event.preventDefault();
});

box.addEventListener("input", () => (goesOnArrival = false));

box.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (!detail.successful) return dialog.close(); // it would cover the message that says why
  offeredFor = detail.requestConfig.formData.get("q");
  choose(0);
  if (goesOnArrival && dialog.open) go();
});

// A click on the backdrop has the dialog as its target. A click on a result also closes it, or Back would show it open.
dialog.addEventListener("click", ({ target }) => (target === dialog || target.closest("a")) && dialog.close());
