// Changing the memory's limit. While the field is open, the page previews the number in it.

import { byId } from "./dom.js";

const TYPING_PAUSE_MS = 150;

export function bindLimit() {
  const [panel, field, form, question] = ["limit", "limit-field", "limit-form", "question"].map(byId);
  if (!panel) return; // another runtime sets the limit
  const refresh = () => htmx.trigger(document.body, "prompt-stale");
  let timer;

  function open() {
    if (!panel.classList.contains("open")) field.value = byId("meter").dataset.limit;
    panel.classList.add("open");
    field.focus();
    field.select();
  }

  function close() {
    if (panel.contains(document.activeElement) || question.contains(document.activeElement)) byId("change-limit")?.focus();
    panel.classList.remove("open");
    question.replaceChildren();
    refresh();
  }

  byId("editor").addEventListener("click", (event) => {
    if (event.target.id !== "change-limit") return;
    event.preventDefault();
    open();
  });
  field.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(refresh, TYPING_PAUSE_MS);
  });
  panel.addEventListener("keydown", ({ key }) => key === "Escape" && close());
  byId("close-limit").addEventListener("click", close);
  document.body.addEventListener("limit-saved", close);
  // Someone who may only try a limit has no button, but Enter would still send the form.
  form.addEventListener("submit", (event) => byId("save-limit") || event.preventDefault());

  question.addEventListener("htmx:afterSwap", () => question.scrollIntoView({ block: "nearest" }));
  question.addEventListener("click", (event) => {
    if (!("cancel" in event.target.dataset)) return;
    event.preventDefault();
    question.replaceChildren();
    field.focus();
  });
  if (location.hash === "#limit") open();
}
