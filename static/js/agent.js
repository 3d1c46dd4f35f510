// The agent's page: the editor, the prompt and the buffer, kept up to date by polling.

import { bindBuffer } from "./buffer.js";
import { byId } from "./dom.js";
import { Editor } from "./editor.js";
import { bindLimit } from "./limit.js";
import { bindMemories } from "./memories.js";
import { bindPreview } from "./preview.js";
import { failureText, reportBackground, TICKET_HEADER } from "./site.js";
import { bindToolbar } from "./toolbar.js";

const PULSE_MS = 750; // leaves 250 ms to fetch and show a change, so that it appears within a second

const workspace = byId("workspace");
const editor = byId("editor") && new Editor(byId("editor"));
const followMemories = bindMemories(workspace);
let files = workspace.dataset.files;
let unchanged = null; // the query and the ticket of the last poll that found no change

if (editor) {
  bindToolbar(editor);
  bindPreview(editor);
  bindLimit();
}
if (byId("buffer")) bindBuffer(workspace);

const line = location.hash.match(/^#line-(\d+)$/)?.[1];
if (line) editor?.sheet.showLine(Number(line));

async function pulse() {
  const query = editor?.pollQuery ?? "";
  const headers = { "HX-Request": "true" };
  if (unchanged?.ticket && unchanged.query === query) headers[TICKET_HEADER] = unchanged.ticket;
  const response = await fetch(`${workspace.dataset.pulse}?${query}`, { headers });
  if (response.status === 204) {
    editor?.polled(query, {});
    return "";
  }
  unchanged = null;
  if (!response.ok) {
    return failureText(response.status, response.headers.get("Content-Type"), await response.text());
  }
  const state = await response.json();
  if (editor) editor.polled(query, state);
  else if ("text" in state) location.reload(); // the file can be read again
  const buffer = byId("buffer-state"); // not every runtime has one
  if (state.files !== files || (buffer && state.buffer !== buffer.dataset.revision)) {
    files = state.files;
    htmx.trigger(document.body, buffer ? "buffer-stale" : "prompt-stale"); // a buffer refresh also refreshes the prompt
  } else if (!("text" in state)) {
    unchanged = { query, ticket: response.headers.get(TICKET_HEADER) };
  }
  await followMemories(state.latest);
  return "";
}

async function keepPolling() {
  if (!document.hidden) reportBackground(await pulse().catch(() => failureText(0)));
  setTimeout(keepPolling, PULSE_MS);
}

setTimeout(keepPolling, PULSE_MS);
