// The draft: what is typed, what it is based on, and what happens when the file changes under it.

import { afterAccepted, withAttempt } from "./draft_base.js";
import { byId } from "./dom.js";
import { Sheet } from "./sheet.js";
import { csrfToken, failureText } from "./site.js";
import { toast } from "./toasts.js";
import { UndoHistory } from "./undo.js";

// The answer's `text` is null if the edit clashes with what others have done.
async function mergeOnServer(url, fields) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) body.set(name, value);
  try {
    const response = await fetch(url, { method: "POST", body, headers: { "HX-Request": "true", "X-CSRFToken": csrfToken() } });
    if (response.ok) return await response.json();
    return { failure: failureText(response.status, response.headers.get("Content-Type"), await response.text()) };
  } catch {
    return { failure: failureText(0) };
  }
}

export class Editor {
  #base;
  #latest; // the version and text of the file, as far as this page knows
  #sending = null; // the ids of the save that is under way
  #history = new UndoHistory();
  #waitingSteps = null; // undos and redos that are queued while the server merges an earlier one
  #kept = true; // whether sessionStorage has the draft
  #changesShown = ""; // the two versions that the notice of changes is about

  constructor(form) {
    this.form = form;
    const textarea = form.elements.content;
    // The plain textarea can be typed into before this script has arrived.
    const early = { text: textarea.value, cursor: textarea.selectionEnd, focused: textarea === document.activeElement };
    this.sheet = new Sheet(textarea, {
      edited: (...edit) => this.#edited(...edit),
      undo: () => this.#step("undo"),
      redo: () => this.#step("redo"),
    });
    // If a save without JavaScript was refused, the page has the draft in place of the file's text.
    const text = "unsaved" in form.dataset ? null : this.sheet.text;
    this.#base = { version: form.elements.version.value, text };
    this.#latest = text === null ? { version: "", text } : this.#base;

    this.#bindSaving();
    byId("changes").addEventListener("htmx:beforeSwap", ({ detail }) => {
      if (!this.#changesShown) detail.shouldSwap = false; // the draft was saved or discarded meanwhile
    });
    this.#resume(early);
    this.#showState();
    addEventListener("beforeunload", (event) => this.dirty && event.preventDefault());
  }

  get dirty() {
    return this.sheet.text !== this.#base.text;
  }

  // A poll asks whether the file has changed, and whether a save of this draft has arrived.
  get pollQuery() {
    return new URLSearchParams({ version: this.#latest.version, draft_id: this.#base.draftId ?? "" }).toString();
  }

  polled(query, { version, text, accepted }) {
    // An answer that overlapped a save may be stale, so it is ignored.
    if (this.#sending || query !== this.pollQuery) return;
    if (text !== undefined) this.#latest = { version, text };
    if (accepted) this.#arrivedUnanswered(accepted);
    this.#follow();
  }

  save() {
    this.form.requestSubmit(byId("save"));
  }

  discard() {
    if (this.#latest.text === null) return;
    this.#history.replaced(this.#draft);
    this.#show({ text: this.#latest.text, base: this.#latest });
    byId("result").replaceChildren();
    toast("Draft discarded. Undo brings it back.");
  }

  get #draft() {
    return { text: this.sheet.text, base: this.#base };
  }

  // With nothing unsaved, the editor shows the file. Otherwise the draft stays, with a notice of who changed what.
  #follow() {
    const { text } = this.#latest;
    if (text !== null && this.#base !== this.#latest && (!this.dirty || this.sheet.text === text)) {
      if (this.dirty) this.#history.saved(text, { from: text, to: text }); // someone else saved the same
      this.#show({ text, base: this.#latest });
      byId("result").querySelector(".resolver")?.remove();
    } else {
      this.#showState();
    }
  }

  #show({ text, base }, options) {
    this.#base = base;
    this.sheet.show(text, options);
    this.#changed();
  }

  #edited(before, after, continuing) {
    this.#history.edited(before, after, continuing);
    this.#changed();
  }

  #step(direction) {
    if (this.#waitingSteps) return this.#waitingSteps.push(direction);
    const step = this.#history.next(direction, this.#draft);
    if (step?.merge) this.#stepOnServer(direction, step);
    else if (step) this.#take(direction, step.count, step.draft);
  }

  #take(direction, count, draft) {
    this.#history.took(direction, count, this.#draft, draft);
    this.#show(draft, { reveal: true });
    if (!draft.base.draftId) this.#follow(); // otherwise the server must first say whether a save arrived
  }

  async #stepOnServer(direction, step) {
    const asked = { ...step.merge, content: this.sheet.text };
    this.#waitingSteps = [];
    const { text, failure } = await mergeOnServer(this.form.dataset.undo, asked);
    const waiting = this.#waitingSteps;
    this.#waitingSteps = null;
    if (failure) return toast(`Cannot ${direction} now. ${failure}`, "error");
    const { count, merge } = this.#history.next(direction, this.#draft) ?? {};
    if (this.sheet.text !== asked.content || merge?.from !== asked.from || merge.to !== asked.to) {
      return toast(`The text changed before the ${direction} was ready, so it was not made. Try again.`, "warning");
    }
    if (text === null || text === asked.content) {
      this.#history.took(direction, count);
      const cause = text === null ? "its lines have changed since" : "later changes have already replaced it";
      return toast(`Cannot ${direction} that edit: ${cause}. It was skipped.`, "warning");
    }
    this.#take(direction, count, { text, base: this.#base });
    waiting.forEach((each) => this.#step(each));
  }

  #changed() {
    this.form.elements.content.value = this.sheet.text;
    this.form.elements.version.value = this.#base.version;
    this.#keepDraft();
    this.#showState();
    this.form.dispatchEvent(new Event("draft-changed"));
  }

  #showState() {
    const behind = this.dirty && this.#latest.text !== null && this.#latest.text !== this.#base.text;
    let state = "";
    if (this.dirty) state = this.#kept ? "Unsaved changes" : "Unsaved changes, which a reload would lose";
    if (behind) state += ", and the file has changed too";
    if (this.#sending) state = "Saving…";
    if (byId("draft-state").textContent !== state) byId("draft-state").textContent = state;
    byId("discard").hidden = !this.dirty;
    this.#showChanges(behind && this.#latest.version !== this.#base.version);
  }

  #showChanges(wanted) {
    const versions = wanted ? `${this.#base.version} ${this.#latest.version}` : "";
    if (versions === this.#changesShown) return;
    this.#changesShown = versions;
    if (wanted) {
      const query = new URLSearchParams({ since: this.#base.version });
      htmx.ajax("GET", `${this.form.dataset.changes}?${query}`, { source: "#changes", target: "#changes" });
    } else {
      byId("changes").replaceChildren();
    }
  }

  // The draft is kept in sessionStorage, so that two tabs on one agent each have their own.
  // It is also kept if it equals its base, as long as an earlier save of other text may have arrived.
  #keepDraft() {
    try {
      if (this.dirty || this.#base.draftId) sessionStorage.setItem(this.form.dataset.key, JSON.stringify(this.#draft));
      else sessionStorage.removeItem(this.form.dataset.key);
      this.#kept = true;
    } catch {
      this.#kept = false;
    }
  }

  // Go on from where the person was: with what they have just typed, or else with the tab's draft.
  #resume(early) {
    const served = this.#draft;
    const restored = served.base.text !== null && this.#restoreDraft();
    if (early.text !== this.form.elements.content.defaultValue) {
      this.#history.replaced(this.#draft);
      this.#show({ text: early.text, base: served.base });
      if (restored) toast("What you just typed is kept. Undo brings back your earlier draft.", "warning");
    } else if (restored) {
      toast("Your unsaved draft is back.");
    }
    if (early.focused) this.sheet.focusAt(early.cursor);
  }

  // Returns whether unsaved text came back.
  #restoreDraft() {
    let draft;
    try {
      draft = JSON.parse(sessionStorage.getItem(this.form.dataset.key));
    } catch {
      return false;
    }
    if (!draft || draft.text === this.sheet.text) {
      this.#keepDraft();
      return false;
    }
    this.#history.edited(draft.base.text ?? this.sheet.text, draft.text, false);
    this.#show(draft);
    return this.dirty;
  }

  #bindSaving() {
    const ours = (listener) => ({ detail }) => (detail.requestConfig ?? detail).elt === this.form && listener(detail);
    this.form.addEventListener("htmx:configRequest", ours(({ formData }) => this.#send(formData)));
    this.form.addEventListener("htmx:afterRequest", ours(() => this.#answered()));
    addEventListener("keydown", (event) => {
      if ((event.ctrlKey || event.metaKey) && !event.altKey && event.key.toLowerCase() === "s") {
        event.preventDefault();
        this.save();
      }
    });
  }

  #send(fields) {
    const [base, attemptId] = withAttempt(this.#base, this.sheet.text);
    this.#base = base;
    this.#sending = { draftId: base.draftId, attemptId };
    this.#history.close();
    this.#keepDraft(); // in case the page is reloaded before the answer comes
    this.#showState();
    fields.set("draft_id", base.draftId);
    fields.set("attempt_id", attemptId);
    if (base.sent) fields.set("base_text", base.text);
  }

  #answered() {
    const [saved, earlier] = [byId("saved"), byId("already-saved")];
    const { draftId, attemptId } = this.#sending;
    const sameDraft = draftId === this.#base.draftId; // it may have been discarded meanwhile
    this.#sending = null;
    (saved ?? earlier)?.remove();
    if (saved) {
      this.#latest = { version: saved.dataset.version, text: saved.dataset.text };
      this.form.elements.note.value = "";
      if (sameDraft) this.#accepted(attemptId, { from: saved.dataset.text, to: saved.dataset.before });
      this.#follow();
      if (document.activeElement === document.body) this.sheet.ace.focus(); // the focus was in the resolver, which is gone
    } else if (earlier && sameDraft) {
      this.#arrivedUnanswered(earlier.dataset.attempt);
      if (this.dirty) setTimeout(() => this.save()); // htmx drops a request until this one is over
    } else {
      byId("result").scrollIntoView({ block: "nearest" });
      byId("resolver-title")?.focus();
    }
    this.#showState();
  }

  #arrivedUnanswered(attemptId) {
    if (attemptId in this.#base.attempts) toast("Your earlier save did arrive, though its answer was lost.");
    byId("result").replaceChildren();
    this.#accepted(attemptId);
  }

  // `edit` is what the save did to the file. It is unknown if the answer was lost.
  #accepted(attemptId, edit) {
    const base = afterAccepted(this.#base, attemptId);
    const asTyped = edit?.from === base.text && edit.to === this.#base.text;
    this.#history.saved(base.text, asTyped ? undefined : edit);
    this.#base = base.text === this.#latest.text ? this.#latest : base;
    this.#changed();
  }
}
