// Undo and redo. Only the person's own edits are recorded, so only those can be taken back.
//
// A draft is `{ text, base }`. A step is an edit, `{ from, to }`, and applies in the browser only if the text is exactly `from`.
// Once someone else has changed that text, the server must merge it. A step with a `base` can instead
// bring back `to` as a whole draft, which is merged when it is saved.

const MOST_CHARACTERS = 50_000_000; // each step holds a whole text

export class UndoHistory {
  #steps = { undo: [], redo: [] };
  #saved = new Set(); // the texts at which a save ended
  #open = false; // whether the newest step may still grow

  edited(before, after, continuing) {
    const undos = this.#steps.undo;
    if (continuing && this.#open && undos.at(-1).from === before) before = undos.pop().to;
    this.#record({ from: after, to: before });
    this.#open = true;
  }

  // The draft was replaced by one with another base. The step has no `from`, so undo restores the whole draft.
  replaced({ text, base }) {
    this.#record({ to: text, base });
    this.close();
  }

  // What is typed next is a step of its own.
  close() {
    this.#open = false;
  }

  // `text` has been saved. If that met someone else's change, `edit` is what the save really did to the file.
  // It takes the place of the keystrokes, which could otherwise take back the other person's work.
  saved(text, edit) {
    const undos = this.#steps.undo;
    const end = undos.findLastIndex((step) => step.from === text) + 1;
    if (edit && end && !this.#saved.has(text)) {
      const start = this.#startOfSave(undos, end);
      undos.splice(start, end - start, ...(edit.from === edit.to ? [] : [edit]));
      this.close();
    }
    this.#saved.add(edit?.from ?? text);
  }

  // The next step, or null. A step with `merge` covers a whole save, which the server must undo or redo.
  next(direction, draft) {
    const steps = this.#steps[direction];
    const step = steps.at(-1);
    if (!step) return null;
    if (step.from === draft.text) return { count: 1, draft: { text: step.to, base: draft.base } };
    if (step.base) return { count: 1, draft: { text: step.to, base: step.base } };
    const start = this.#startOfSave(steps, steps.length);
    return { count: steps.length - start, merge: { from: step.from, to: steps[start].to } };
  }

  // `count` steps have turned the draft `before` into `after`. With no `after`, they are dropped.
  took(direction, count, before, after) {
    this.close();
    this.#steps[direction].splice(-count);
    if (!after) return;
    const opposite = this.#steps[direction === "undo" ? "redo" : "undo"];
    if (after.base !== before.base) {
      opposite.push({ to: before.text, base: before.base });
    } else {
      // With nothing unsaved, the editor follows the file. A redo could then clash, so the step keeps its base.
      const base = direction === "undo" && after.text === after.base.text ? after.base : undefined;
      opposite.push({ from: after.text, to: before.text, base });
    }
  }

  // The first of the unbroken run of steps that ends at `end`, and has no save inside it.
  #startOfSave(steps, end) {
    let start = end - 1;
    while (start && steps[start - 1].from === steps[start].to && !this.#saved.has(steps[start].to)) start--;
    return start;
  }

  #record(step) {
    const undos = this.#steps.undo;
    undos.push(step);
    this.#steps.redo = [];
    let size = undos.reduce((sum, each) => sum + each.to.length, 0);
    while (size > MOST_CHARACTERS) {
      const { to } = undos.shift();
      this.#saved.delete(to);
      size -= to.length;
    }
  }
}
