// The Ace editor that replaces the textarea, and its marks: left-out lines, findings and the lines' ages.

import { hunks } from "./line_diff.js";

const PIN = "<!-- pinned -->";

// How much of `old` is skipped, how much is removed, and what is inserted. No surrogate pair is split.
function difference(old, text) {
  const [before, after] = [[...old], [...text]];
  const shortest = Math.min(before.length, after.length);
  let start = 0;
  let tail = 0;
  while (start < shortest && before[start] === after[start]) start++;
  while (tail < shortest - start && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const middle = (characters) => characters.slice(start, characters.length - tail).join("");
  return [before.slice(0, start).join("").length, middle(before).length, middle(after)];
}

export class Sheet {
  #markers = [];
  #standing = [];
  #text;
  #edited;
  #showing = false;

  // `edited(before, after, continuing)` is called for the person's edits. Undo and redo are left to the caller,
  // because Ace's own cannot tell those edits from other people's.
  constructor(textarea, { edited, undo, redo }) {
    ace.config.set("useStrictCSP", true);
    this.element = document.createElement("div");
    textarea.after(this.element);
    textarea.hidden = true;
    this.ace = ace.edit(this.element, {
      value: textarea.defaultValue,
      mode: "ace/mode/markdown",
      theme: { cssClass: "ace-memory" },
      useWorker: false,
      wrap: true,
      newLineMode: "unix",
      tabSize: 2,
      fontSize: 13,
      useSoftTabs: false,
      behavioursEnabled: false,
      displayIndentGuides: false,
      highlightActiveLine: false,
      highlightGutterLine: false,
      showFoldWidgets: false,
      showPrintMargin: false,
      enableKeyboardAccessibility: true,
      textInputAriaLabel: textarea.getAttribute("aria-label"),
    });
    this.ace.renderer.setScrollMargin(8, 24);
    new ResizeObserver(() => this.ace.resize()).observe(this.element);
    this.#text = this.ace.getValue();
    this.#edited = edited;
    this.#typeLiterally();
    const add = (_, continuing) => this.#showing || this.#report(continuing);
    this.ace.session.setUndoManager(Object.assign(new ace.UndoManager(), { add, undo, redo, hasUndo: () => true }));
  }

  get text() {
    return this.#text;
  }

  focusAt(offset) {
    this.ace.selection.moveToPosition(this.ace.session.doc.indexToPosition(offset));
    this.ace.focus();
  }

  // Ace continues lists, indents and trims blanks as it inserts, and has no option for some of that.
  #typeLiterally() {
    const { session, selection, commands } = this.ace;
    this.ace.insert = (text) => selection.moveToPosition(session.replace(selection.getRange(), text));
    commands.removeCommand("overwrite");
    commands.addCommand({
      ...commands.byName.indent,
      exec: (editor) => (editor.selection.isMultiLine() ? editor.blockIndent() : editor.insert("\t")),
    });
  }

  #report(continuing) {
    const before = this.#text;
    this.#text = this.ace.getValue();
    if (this.#text !== before) this.#edited(before, this.#text, continuing);
  }

  // Changes the text, and reports that as one edit by the person.
  edit(text) {
    this.#replace(text);
    this.#report(false);
  }

  // Changes the text without reporting an edit. With `reveal`, the cursor goes to the first change.
  show(text, { reveal = false } = {}) {
    const position = this.#replace(text);
    this.#text = text;
    if (reveal && position) this.ace.selection.moveToPosition(position);
  }

  // Only the parts that differ are replaced, so the cursor and the scroll stay with their lines.
  #replace(text) {
    const { session } = this.ace;
    const old = this.#text.split("\n");
    let position;
    this.#showing = true;
    for (const { start, end, lines } of hunks(old, text.split("\n")).reverse()) {
      // With a line of context on each side, a hunk is a stretch of text even at either end of the sheet.
      const row = Math.max(start - 1, 0);
      const inContext = (middle) => [...old.slice(row, start), ...middle, ...old.slice(end, end + 1)].join("\n");
      const [skipped, removed, inserted] = difference(inContext(old.slice(start, end)), inContext(lines));
      const from = session.doc.indexToPosition(skipped, row);
      const to = session.doc.indexToPosition(skipped + removed, row);
      position = session.replace(ace.Range.fromPoints(from, to), inserted);
    }
    this.#showing = false;
    return position;
  }

  showLine(number) {
    this.ace.resize(true);
    this.ace.gotoLine(number, 0, false);
    this.ace.scrollToLine(number - 1, true, false); // in the middle, even if it was in sight at an edge
    this.ace.focus();
  }

  // Unlike `showLine`, it leaves the cursor and the focus where they are.
  scrollTo(number) {
    if (!this.ace.isRowFullyVisible(number - 1)) this.ace.scrollToLine(number - 1, true, false);
  }

  get cursorLine() {
    return this.ace.getCursorPosition().row + 1;
  }

  // Returns whether there was anything on the line to pin.
  togglePin() {
    const lines = this.text.split("\n");
    const line = lines[this.cursorLine - 1].trimEnd();
    if (!line) return false;
    lines[this.cursorLine - 1] = line.endsWith(PIN) ? line.slice(0, -PIN.length).trimEnd() : `${line} ${PIN}`;
    this.edit(lines.join("\n"));
    return true;
  }

  // `ages` has a label for each line's number, or is null for a margin with only the numbers.
  #showAges(ages) {
    const { session, renderer } = this.ace;
    if (!ages && !session.gutterRenderer) return;
    const digits = String(session.getLength()).length;
    const longest = Math.max(0, ...Object.values(ages ?? {}).map((label) => label.length));
    session.gutterRenderer = ages && {
      getText: (_, row) => `${ages[row + 1] ?? ""}${String(row + 1).padStart(digits + 2, "\u00a0")}`,
      getWidth: (_, __, { characterWidth }) => (longest + digits + 2) * characterWidth,
    };
    renderer.updateFull();
  }

  // `ranges` are the runs of left-out lines, numbered from 1. `fragment` is the part of the first such line that
  // is still in the prompt, and `lastFragment` that of the last. `ignored` are runs that are left out whatever the limit.
  // `recalls` says that a message can recall left-out lines. `standing` are the lines that every prompt has.
  // `reasons` lists the lines that a message recalled. They are highlighted, and no rule is drawn.
  drawMarks({ ranges = [], fragment, lastFragment, count, ignored = [], findings = [], recalls, standing = [], reasons, ages }) {
    const { session } = this.ace;
    session.setAnnotations([
      ...findings.map(({ line, text, risky }) => ({ row: line - 1, text, type: risky ? "error" : "warning" })),
      ...(reasons ?? []).map(([line, text]) => ({ row: line - 1, text, type: "info" })),
      ...standing.map((line) => ({ row: line - 1, text: "Every prompt has this line", type: "info" })),
    ]);
    for (const line of this.#standing) session.removeGutterDecoration(line - 1, "standing");
    for (const line of standing) session.addGutterDecoration(line - 1, "standing");
    this.#standing = standing;
    this.#showAges(ages);
    this.#markers.forEach((id) => session.removeMarker(id));
    this.#markers = [];
    const mark = (kind, type, ...corners) =>
      this.#markers.push(session.addMarker(new ace.Range(...corners), kind, type, true));

    ranges.forEach(([first, last], index) => {
      const column = index === 0 ? fragment.length : 0;
      const rule = `cut-rule${index === 0 ? " labelled" : ""}${column ? " below" : ""}${recalls ? " recalls" : ""}`;
      if (!reasons) mark(rule, "screenLine", first - 1, column, first - 1, column + 1);
      const endOf = (number) => session.getLine(number - 1).length - (number === last ? lastFragment.length : 0);
      const partial = new Set([column && first, lastFragment && last].filter(Boolean));
      for (const number of partial) mark("cut-dim", "text", number - 1, number === first ? column : 0, number - 1, endOf(number));
      const [top, bottom] = [first + partial.has(first), last - partial.has(last)];
      if (top <= bottom) mark("cut-dim", "fullLine", top - 1, 0, bottom - 1, Infinity);
    });
    for (const [line] of reasons ?? []) mark("chosen-line", "fullLine", line - 1, 0, line - 1, Infinity);
    for (const [first, last] of ignored) mark("cut-dim", "fullLine", first - 1, 0, last - 1, Infinity);
    const label = `Over the limit: ${count === 1 ? "1 line is" : `${count} lines are`} left out${recalls ? " until recalled" : ""}`;
    this.element.style.setProperty("--cut-label", JSON.stringify(label));
  }
}
