// The agent's page: the editor, the prompt and the buffer, kept in step with the server.

import { Editor } from "./editor.js";
import { bindPreview } from "./preview.js";
import { failureText, reportBackground } from "./site.js";
import { bindToolbar } from "./toolbar.js";

const PULSE_MS = 750; // which leaves a quarter of a second to fetch and show a change

const byId = (id) => document.getElementById(id);
const workspace = byId("workspace");
const editor = byId("editor") && new Editor(byId("editor"));
let files = workspace.dataset.files;
let quiet = null; // the question that last brought no news, and its ticket; see memory/web/quiet.py

if (editor) {
  bindToolbar(editor);
  bindPreview(editor);
}

const line = location.hash.match(/^#line-(\d+)$/)?.[1];
if (line) editor?.sheet.showLine(Number(line));

async function pulse() {
  const question = editor?.question ?? "";
  const headers = { "HX-Request": "true" };
  if (quiet?.ticket && quiet.question === question) headers["X-Quiet-Ticket"] = quiet.ticket;
  const response = await fetch(`${workspace.dataset.pulse}?${question}`, { headers });
  if (response.status === 204) {
    editor?.hear(question, {});
    return "";
  }
  quiet = null;
  if (!response.ok) {
    return failureText(response.status, response.headers.get("Content-Type"), await response.text());
  }
  const state = await response.json();
  if (editor) editor.hear(question, state);
  else if ("text" in state) location.reload(); // the file can be read again
  const buffer = byId("buffer-state"); // not every runtime has one
  if (state.files !== files || (buffer && state.buffer !== buffer.dataset.revision)) {
    files = state.files;
    htmx.trigger(document.body, buffer ? "buffer-stale" : "prompt-stale"); // the first leads to the second
  } else if (!("text" in state)) {
    quiet = { question, ticket: state.ticket };
  }
  return "";
}

async function keepInStep() {
  if (!document.hidden) reportBackground(await pulse().catch(() => failureText(0)));
  setTimeout(keepInStep, PULSE_MS);
}

document.body.addEventListener("budget-saved", () => {
  byId("budget").value = "";
  byId("question").replaceChildren();
  htmx.trigger(document.body, "prompt-stale");
});

byId("question")?.addEventListener("click", (event) => {
  if (!("cancel" in event.target.dataset)) return;
  event.preventDefault();
  byId("question").replaceChildren();
  byId("budget").focus();
});

byId("prompt")?.addEventListener("htmx:afterSettle", () => {
  if (byId("budget")) byId("budget").placeholder = byId("totals").dataset.budget;
});

byId("store")?.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.successful) byId("store").elements.item_content.value = "";
});

workspace.addEventListener("click", (event) => {
  const session = event.target.closest("[data-session]")?.dataset.session;
  if (session) {
    event.preventDefault();
    byId("session").value = session;
    htmx.trigger(document.body, "buffer-stale");
  }
});

// The address names the session and the filter, so that a reload or a link shows the same.
byId("buffer-scope")?.addEventListener("htmx:afterRequest", () => {
  const chosen = [...new FormData(byId("buffer-scope"))].filter(([, value]) => value);
  const query = chosen.length ? `?${new URLSearchParams(chosen)}` : "";
  if (query !== location.search) history.replaceState(null, "", location.pathname + query + location.hash);
});

setTimeout(keepInStep, PULSE_MS);
