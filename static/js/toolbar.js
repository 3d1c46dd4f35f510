// The buttons around the editor.

import { byId } from "./dom.js";
import { toast } from "./toasts.js";

export function bindToolbar(editor) {
  const { sheet } = editor;
  const show = (rendered) => {
    byId("rendered").hidden = !rendered;
    sheet.element.hidden = rendered;
    byId("show-rendered").ariaPressed = rendered;
    byId("show-source").ariaPressed = !rendered;
    if (!rendered) sheet.ace.resize(true);
  };
  const command = (name) => () => {
    show(false);
    sheet.ace.focus();
    sheet.ace.execCommand(name);
  };
  byId("show-rendered").addEventListener("click", () => show(true));
  byId("show-source").addEventListener("click", () => show(false));
  byId("find").addEventListener("click", command("find"));
  byId("undo").addEventListener("click", command("undo"));
  byId("pin").addEventListener("click", () => {
    const wasClean = !editor.dirty; // otherwise the pin is saved with the rest of the draft
    if (!sheet.togglePin()) toast("Put the cursor on the line to pin.", "warning");
    else if (wasClean) editor.save();
  });
  byId("comment").addEventListener("click", ({ target }) => {
    target.search = `?line=${sheet.cursorLine}`;
    target.hash = "new-thread";
  });
  byId("workspace").addEventListener("click", (event) => {
    const link = event.target.closest("a[data-line]"); // to the first line that is left out, or to a finding's line
    if (!link) return;
    event.preventDefault();
    show(false);
    sheet.showLine(Number(link.dataset.line));
    sheet.element.scrollIntoView({ block: "nearest" });
  });
  byId("discard").addEventListener("click", () => {
    editor.discard();
    sheet.ace.focus();
  });
}
