// Every button of the inbox and the Review tab loads a page. What was ticked or typed, and is still undecided, is put
// back when either is next shown, such as after deciding another entry or cancelling the resolver.

const KEPT = "ticks";
const isBox = (field) => field.type === "checkbox";

// A tick is identified by its line's text and not its number, since the file may have changed meanwhile.
// A decision changes `data-subject`, so nothing that was decided is put back.
function* fieldsByKey() {
  const counts = new Map();
  for (const form of document.querySelectorAll("[data-keeps-ticks]")) {
    for (const field of [...form.elements].filter((each) => isBox(each) || each.name === "reason")) {
      const subject = (field.closest("[data-subject]") ?? form.querySelector("[data-subject]"))?.dataset.subject;
      const key = [subject, field.name, isBox(field) && (field.dataset.revert || field.value)].join(" ");
      counts.set(key, (counts.get(key) ?? 0) + 1);
      yield [`${key} ${counts.get(key)}`, field];
    }
  }
}

export function keepTicks() {
  const entered = [...fieldsByKey()].map(([key, field]) => [key, isBox(field) ? field.checked : field.value]);
  sessionStorage.setItem(KEPT, JSON.stringify(entered.filter(([, value]) => value)));
}

addEventListener("submit", ({ target, defaultPrevented }) => {
  if (!defaultPrevented && target.closest("main")) keepTicks();
});

const kept = new Map(JSON.parse(sessionStorage.getItem(KEPT)));
sessionStorage.removeItem(KEPT);
for (const [key, field] of fieldsByKey()) {
  if (!kept.has(key)) continue;
  field[isBox(field) ? "checked" : "value"] = kept.get(key);
  field.dispatchEvent(new Event("input", { bubbles: true }));
}
