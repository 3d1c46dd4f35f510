// Refreshes the prompt's preview when the draft or the limit changes.

import { byId } from "./dom.js";

const TYPING_PAUSE_MS = 150;

export function bindPreview({ form, sheet }) {
  let message = ""; // the message that the preview was last shown for
  let timer;

  function draftChanged() {
    clearTimeout(timer);
    timer = setTimeout(() => {
      htmx.trigger(document.body, "prompt-stale");
      if (!byId("rendered").hidden) htmx.trigger("#show-rendered", "stale");
    }, TYPING_PAUSE_MS);
  }

  function previewArrived() {
    const meter = byId("meter").dataset;
    const marks = meter.marks ? JSON.parse(meter.marks) : {};
    sheet.drawMarks(marks);
    if (meter.message !== message) {
      message = meter.message;
      byId("prompt").scrollTop = 0; // the matches are listed at the top
      if (marks.reasons?.length) sheet.scrollTo(marks.reasons[0][0]);
    }
  }

  // Each preview replaces the notices. Those that the person has opened stay open.
  let opened = [];
  byId("prompt").addEventListener("htmx:beforeSwap", () => {
    opened = [...byId("notices").querySelectorAll("details[open]")].map((details) => details.id);
  });
  byId("prompt").addEventListener("htmx:afterSwap", () => opened.forEach((id) => byId(id)?.setAttribute("open", "")));

  byId("ages").addEventListener("change", () => htmx.trigger(document.body, "prompt-stale"));
  form.addEventListener("draft-changed", draftChanged);
  byId("prompt").addEventListener("htmx:afterSettle", previewArrived);

  previewArrived();
  if (sheet.text !== form.elements.content.defaultValue) draftChanged(); // a reload has restored a draft
}
