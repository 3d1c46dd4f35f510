// What every page does: htmx's set-up, failed requests, confirmations and copying.

import "./early_input.js";
import "./idempotency.js";
import { toast, removeToast } from "./toasts.js";

const UNREACHABLE = "The server cannot be reached. What you typed is kept.";
export const TICKET_HEADER = "X-Poll-Ticket"; // see memory/web/poll_ticket.py
let backgroundFailure = "";
let ticket = null; // from the last full answer to the page's poll

function on(name, listener) {
  document.body.addEventListener(name, listener);
}

// A background request shows its failure once, and the toast is removed when a later request succeeds.
export function reportBackground(failure) {
  if (failure !== backgroundFailure) {
    removeToast(backgroundFailure);
    if (failure) toast(failure, "error");
    backgroundFailure = failure;
  }
}

export function failureText(status, contentType, body) {
  if (!status) return UNREACHABLE;
  return contentType?.startsWith("text/plain") ? body : `The server answered with error ${status}.`;
}

// Signing in again in another tab changes the token, so the one in the page may be stale.
export function csrfToken() {
  return document.cookie.match(/(?:^|; )csrftoken=([^;]+)/)?.[1];
}

on("submit", ({ target }) => {
  const field = target.querySelector('[name="csrfmiddlewaretoken"]');
  if (field) field.value = csrfToken() ?? field.value;
});

on("htmx:configRequest", ({ detail }) => {
  const token = csrfToken();
  if (token && detail.verb !== "get") {
    detail.formData.delete("csrfmiddlewaretoken");
    detail.headers["X-CSRFToken"] = token;
  }
});

function isPoll({ elt }) {
  return elt.getAttribute("hx-trigger")?.startsWith("every");
}

on("htmx:configRequest", ({ detail }) => {
  if (isPoll(detail) && ticket) detail.headers[TICKET_HEADER] = ticket;
});

on("htmx:beforeOnLoad", ({ detail }) => {
  if (isPoll(detail)) ticket = detail.xhr.getResponseHeader(TICKET_HEADER) ?? ticket;
});

// Polling pauses while the tab is hidden, and while a refresh would lose a selection.
on("htmx:confirm", (event) => {
  const inUse = !getSelection().isCollapsed || event.detail.elt.querySelector("input:checked");
  if (isPoll(event.detail) && (document.hidden || inUse)) event.preventDefault();
});

for (const name of ["htmx:responseError", "htmx:sendError"]) {
  on(name, ({ detail: { xhr, elt } }) => {
    const failure = failureText(xhr.status, xhr.getResponseHeader("Content-Type"), xhr.responseText);
    if (elt.hasAttribute("data-background")) reportBackground(failure);
    else toast(failure, "error");
  });
}

on("htmx:beforeSwap", ({ detail }) => detail.isError || reportBackground(""));

on("toasts", ({ detail }) => detail.toasts.forEach(({ text, level }) => toast(text, level)));

on("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  const { if: needed, unless } = event.submitter?.dataset ?? {};
  const waived = (needed && !document.querySelector(needed)) || (unless && event.target.querySelector(unless));
  if (question && !waived && !confirm(question)) event.preventDefault();
});

// With nothing ticked, a reason can only be for reverting all. Enter would otherwise press Sign off.
on("keydown", (event) => {
  const { form, name, value } = event.target;
  if (event.key !== "Enter" || event.isComposing || name !== "reason" || !form.elements.revert_all) return;
  if (form.querySelector("[data-revert]:checked")) return;
  event.preventDefault();
  if (value.trim()) form.requestSubmit(form.elements.revert_all);
});

on("click", async ({ target }) => {
  const selector = target.closest("[data-copy]")?.dataset.copy;
  if (!selector) return;
  try {
    const source = document.querySelector(selector);
    await navigator.clipboard.writeText(source.dataset.text ?? source.textContent);
    toast("Copied.");
  } catch {
    toast("The browser would not copy it. Select the text and copy it by hand.", "error");
  }
});
