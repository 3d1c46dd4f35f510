// Stops a form from being carried out twice. The server recognises a repeat by the form's id; see memory/web/idempotency.py.

import { newId } from "./ids.js";

const unanswered = new Map(); // for each address, the id of a request that may or may not have arrived

// Previews change nothing, and the editor's saves have receipts of their own.
function isIdempotent(element) {
  return Boolean(element.closest("[data-idempotent]"));
}

// htmx leaves a form on the page after sending it, so each request gets an id. A retry keeps it.
document.body.addEventListener("htmx:configRequest", ({ detail }) => {
  detail.formData.delete("form_id");
  detail.formData.delete("form_page");
  if (detail.verb === "get" || isIdempotent(detail.elt)) return;
  if (!unanswered.has(detail.path)) unanswered.set(detail.path, newId());
  detail.formData.set("form_id", unanswered.get(detail.path));
});

document.body.addEventListener("htmx:beforeOnLoad", ({ detail }) => {
  // A proxy's error does not say whether the server did the work.
  if (detail.xhr.status < 500) unanswered.delete(detail.requestConfig.path);
});

// htmx would queue a second Enter, and send it as a new request once the first is answered.
document.body.addEventListener("htmx:confirm", (event) => {
  const { elt, verb } = event.detail;
  const repeats = isIdempotent(elt) || elt.hasAttribute("data-repeats");
  if (verb !== "get" && !repeats && elt.classList.contains("htmx-request")) event.preventDefault();
});

// The second click of a double click may land after the answer, and even on another button.
document.addEventListener(
  "click",
  (event) => {
    const button = event.target.closest("button");
    if (event.detail < 2 || !button || button.hasAttribute("data-repeats")) return;
    if (button.hasAttribute("hx-post") || (button.type === "submit" && button.form?.method === "post")) {
      event.preventDefault();
      event.stopPropagation();
    }
  },
  { capture: true },
);
