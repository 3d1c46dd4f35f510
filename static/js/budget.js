// Trying and saving a budget or a share, and the question that saving one may ask.

import { byId } from "./dom.js";

export function bindBudget() {
  const [budget, question] = [byId("budget"), byId("question")];
  if (!budget) return; // not every runtime has one

  document.body.addEventListener("budget-saved", () => {
    budget.value = "";
    question.replaceChildren();
    htmx.trigger(document.body, "prompt-stale");
  });
  question.addEventListener("htmx:afterSwap", () => question.scrollIntoView({ block: "nearest" }));
  question.addEventListener("click", (event) => {
    if (!("cancel" in event.target.dataset)) return;
    event.preventDefault();
    question.replaceChildren();
    budget.focus();
  });
  byId("prompt").addEventListener("htmx:afterSettle", () => {
    budget.placeholder = byId("totals").dataset.budget;
  });
}
