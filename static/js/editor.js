// The draft: what is typed, what it is based on, and what happens when the file changes under it.

import { Sheet } from "./sheet.js";
import { toast } from "./toasts.js";

const byId = (id) => document.getElementById(id);

export class Editor {
  #base; // the version and text that the draft started from; the text is null if it is unknown
  #latest; // the version and text of the file, as far as this page knows
  #sent = null; // the text of the save that is under way
  #previewTimer;

  constructor(form, fileVersion) {
    this.form = form;
    this.sheet = new Sheet(form.elements.content);
    // After a refused plain save, the page comes with the draft in place of the file's text.
    const text = "unsaved" in form.dataset ? null : this.sheet.text;
    this.#base = { version: form.elements.version.value, text };
    this.#latest = text === null ? { version: "", text } : { version: fileVersion, text };

    this.sheet.ace.on("change", () => this.#changed());
    this.#bindSaving();
    this.#bindTools();
    this.#drawCut();
    if (text !== null) this.#restoreDraft();
    this.#showState();
    addEventListener("beforeunload", (event) => this.dirty && event.preventDefault());
  }

  get dirty() {
    return this.sheet.text !== this.#base.text;
  }

  get saving() {
    return this.#sent !== null;
  }

  get fileVersion() {
    return this.#latest.version;
  }

  // A clean editor takes the new text. One with a draft keeps it, and shows who changed what.
  fileChanged(latest) {
    this.#latest = latest;
    if (this.dirty && this.sheet.text !== latest.text) {
      this.#showChanges();
      this.#showState();
    } else {
      this.#take(latest);
    }
  }

  #take(file, options) {
    this.#base = file;
    this.sheet.replace(file.text, options);
    this.#showChanges();
    this.#changed();
  }

  #showChanges() {
    if (this.#latest.version === this.#base.version) {
      byId("changes").replaceChildren();
    } else {
      const query = new URLSearchParams({ since: this.#base.version });
      htmx.ajax("GET", `${this.form.dataset.changes}?${query}`, { source: "#changes", target: "#changes" });
    }
  }

  #changed() {
    byId("fits").replaceChildren(); // they were offers for the text as it was
    this.form.elements.content.value = this.sheet.text;
    this.form.elements.version.value = this.#base.version;
    this.form.elements.base_text.disabled = !this.#base.unrecorded;
    this.form.elements.base_text.value = this.#base.unrecorded ? this.#base.text : "";
    this.#showState();
    this.#keepDraft();
    clearTimeout(this.#previewTimer);
    this.#previewTimer = setTimeout(() => {
      htmx.trigger(document.body, "prompt-stale");
      if (!byId("rendered").hidden) htmx.trigger("#show-rendered", "stale");
    }, 150);
  }

  #showState() {
    const behind = this.#latest.version !== this.#base.version;
    const state = this.dirty ? `Unsaved changes${behind ? "; the file has changed too" : ""}` : "";
    if (byId("draft-state").textContent !== state) byId("draft-state").textContent = state;
    byId("discard").hidden = !this.dirty;
  }

  // In sessionStorage, so that two tabs on one agent each keep their own.
  #keepDraft() {
    try {
      if (this.dirty) {
        sessionStorage.setItem(this.form.dataset.key, JSON.stringify({ text: this.sheet.text, base: this.#base }));
      } else {
        sessionStorage.removeItem(this.form.dataset.key);
      }
    } catch {
      byId("draft-state").textContent = "Unsaved changes, which a reload would lose";
    }
  }

  #restoreDraft() {
    let draft;
    try {
      draft = JSON.parse(sessionStorage.getItem(this.form.dataset.key));
    } catch {
      return;
    }
    if (!draft || draft.text === this.sheet.text) return this.#keepDraft();
    this.#base = draft.base;
    this.sheet.replace(draft.text, { undoable: true });
    this.#showChanges();
    toast("Your unsaved draft is back.");
  }

  #bindSaving() {
    const ours = (listener) => (event) => event.detail.requestConfig.elt === this.form && listener();
    this.form.addEventListener("htmx:beforeRequest", ours(() => (this.#sent = this.sheet.text)));
    this.form.addEventListener("htmx:afterRequest", ours(() => this.#answered()));
    addEventListener("keydown", (event) => {
      if ((event.ctrlKey || event.metaKey) && !event.altKey && event.key.toLowerCase() === "s") {
        event.preventDefault();
        this.form.requestSubmit(byId("save"));
      }
    });
  }

  #answered() {
    const [saved, sent] = [byId("saved"), this.#sent];
    this.#sent = null;
    if (!saved) {
      byId("result").scrollIntoView({ block: "nearest" });
      byId("resolver-title")?.focus();
      return;
    }
    this.#latest = { version: saved.dataset.version, text: saved.dataset.text };
    saved.remove();
    this.form.elements.note.value = "";
    if (this.sheet.text === sent) {
      this.#take(this.#latest);
    } else {
      // Typing went on meanwhile, from the text that was sent. After a merge, no version has that text.
      this.#base = { version: saved.dataset.sent, text: sent, unrecorded: sent !== this.#latest.text };
      this.#changed();
    }
  }

  #bindTools() {
    const show = (rendered) => {
      byId("rendered").hidden = !rendered;
      this.sheet.element.hidden = rendered;
      byId("show-rendered").ariaPressed = rendered;
      byId("show-source").ariaPressed = !rendered;
      if (!rendered) this.sheet.ace.resize(true);
    };
    const command = (name) => () => {
      show(false);
      this.sheet.ace.focus();
      this.sheet.ace.execCommand(name);
    };
    byId("show-rendered").addEventListener("click", () => show(true));
    byId("show-source").addEventListener("click", () => show(false));
    byId("find").addEventListener("click", command("find"));
    byId("undo").addEventListener("click", command("undo"));
    byId("pin").addEventListener("click", () => {
      const wasClean = !this.dirty; // otherwise the pin is saved with the rest of the draft
      if (!this.sheet.togglePin()) toast("Put the cursor on the line to pin.", "warning");
      else if (wasClean) this.form.requestSubmit(byId("save"));
    });
    byId("comment").addEventListener("click", ({ target }) => {
      target.search = `?line=${this.sheet.cursorLine}`;
      target.hash = "new-thread";
    });
    byId("fits").addEventListener("click", ({ target }) => {
      if (target.dataset.fit === undefined) return;
      this.sheet.replace(target.dataset.fit, { undoable: true });
      this.sheet.ace.focus();
      toast("It is in your draft. Save to keep it.");
    });
    byId("discard").addEventListener("click", () => {
      if (this.#latest.text === null) return;
      this.#take(this.#latest, { undoable: true });
      byId("result").replaceChildren();
      this.sheet.ace.focus();
      toast("Draft discarded. Undo brings it back.");
    });
    byId("prompt").addEventListener("htmx:afterSettle", () => this.#drawCut());
    new ResizeObserver(() => this.sheet.ace.resize()).observe(this.sheet.element);
  }

  #drawCut() {
    const { cut } = byId("meter").dataset;
    this.sheet.drawCut(cut ? JSON.parse(cut) : { ranges: [], fragment: "", count: 0 });
  }
}
