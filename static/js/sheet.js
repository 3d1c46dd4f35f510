// Ace over the real textarea, and the cut drawn across it.

const PIN = "<!-- pinned -->";

export class Sheet {
  #markers = [];

  constructor(textarea) {
    ace.config.set("useStrictCSP", true);
    this.element = document.createElement("div");
    textarea.after(this.element);
    textarea.hidden = true;
    this.ace = ace.edit(this.element, {
      value: textarea.value,
      mode: "ace/mode/markdown",
      theme: { cssClass: "ace-memory" },
      useWorker: false,
      wrap: true,
      newLineMode: "unix",
      tabSize: 2,
      fontSize: 13,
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
  }

  get text() {
    return this.ace.getValue();
  }

  // Only the part that differs is replaced, so the cursor, the scroll and undo carry on.
  // Undo passes over it by default: it must not take back somebody else's change.
  replace(text, { undoable = false } = {}) {
    const old = this.text;
    if (text === old) return;
    const shortest = Math.min(old.length, text.length);
    let start = 0;
    let tail = 0;
    while (start < shortest && old[start] === text[start]) start++;
    while (tail < shortest - start && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
    const { doc } = this.ace.session;
    const range = ace.Range.fromPoints(doc.indexToPosition(start), doc.indexToPosition(old.length - tail));
    const history = this.ace.session.getUndoManager();
    const revision = history.startNewGroup();
    this.ace.session.replace(range, text.slice(start, text.length - tail));
    if (!undoable) history.markIgnored(revision);
    history.startNewGroup();
  }

  showLine(number) {
    this.ace.resize(true);
    this.ace.gotoLine(number, 0, false);
    this.ace.focus();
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
    this.replace(lines.join("\n"), { undoable: true });
    return true;
  }

  // `ranges` are runs of one-based lines. `fragment` is what does arrive of the first of them.
  drawCut({ ranges, fragment, count, findings = [] }) {
    const { session } = this.ace;
    session.setAnnotations(findings.map(({ line, text, risky }) => ({ row: line - 1, text, type: risky ? "error" : "warning" })));
    this.#markers.forEach((id) => session.removeMarker(id));
    this.#markers = [];
    const mark = (kind, type, ...corners) =>
      this.#markers.push(session.addMarker(new ace.Range(...corners), kind, type, true));

    ranges.forEach(([first, last], index) => {
      const column = index === 0 ? fragment.length : 0;
      const rule = `cut-rule${index === 0 ? " labelled" : ""}${column ? " below" : ""}`;
      mark(rule, "screenLine", first - 1, column, first - 1, column + 1);
      if (column) mark("cut-dim", "text", first - 1, column, first - 1, session.getLine(first - 1).length);
      const top = column ? first : first - 1;
      if (top < last) mark("cut-dim", "fullLine", top, 0, last - 1, Infinity);
    });
    const label = count === 1 ? "Cut: 1 line does not reach the agent" : `Cut: ${count} lines do not reach the agent`;
    this.element.style.setProperty("--cut-label", JSON.stringify(label));
  }
}
