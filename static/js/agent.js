// The agent's page: the editor, the prompt and the buffer, kept in step with the server.

import { bindBuffer } from "./buffer.js";
import { byId } from "./dom.js";
import { Editor } from "./editor.js";
import { bindLimit } from "./limit.js";
import { bindMemories } from "./memories.js";
import { bindPreview } from "./preview.js";
import { failureText, reportBackground, TICKET_HEADER } from "./site.js";
import { bindToolbar } from "./toolbar.js";

const PULSE_MS = 750; // which leaves a quarter of a second to fetch and show a change

const workspace = byId("workspace");
const editor = byId("editor") && new Editor(byId("editor"));
const followMemories = bindMemories(workspace);
let files = workspace.dataset.files;
let quiet = null; // the question that last brought no news, and its ticket

if (editor) {
  bindToolbar(editor);
  bindPreview(editor);
  bindLimit();
}
if (byId("buffer")) bindBuffer(workspace);

const line = location.hash.match(/^#line-(\d+)$/)?.[1];
if (line) editor?.sheet.showLine(Number(line));

async function pulse() {
  const question = editor?.question ?? "";
  const headers = { "HX-Request": "true" };
  if (quiet?.ticket && quiet.question === question) headers[TICKET_HEADER] = quiet.ticket;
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
    quiet = { question, ticket: response.headers.get(TICKET_HEADER) };
  }
  await followMemories(state.latest);
  return "";
}

async function keepInStep() {
  if (!document.hidden) reportBackground(await pulse().catch(() => failureText(0)));
  setTimeout(keepInStep, PULSE_MS);
}

setTimeout(keepInStep, PULSE_MS);
