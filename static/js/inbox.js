// Moving through the inbox by keyboard. After a decision, the entry that took its place has the focus.

const PLACE = "inbox-place";
const entries = [...document.querySelectorAll(".entry")];
const current = () => entries.indexOf(document.activeElement.closest(".entry"));
const go = (index) => entries[Math.max(0, Math.min(index, entries.length - 1))]?.focus();

addEventListener("keydown", (event) => {
  const typing = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "j" || event.key === "k") return go(current() + (event.key === "j" ? 1 : -1));
  const control = /^[aorx]$/.test(event.key) && !event.repeat && entries[current()]?.querySelector(`[data-key=${event.key}]`);
  if (!control) return;
  event.preventDefault();
  if (event.key === "r") control.focus();
  else control.click();
});

addEventListener("submit", ({ target }) => {
  const place = entries.indexOf(target.closest(".entry"));
  if (place >= 0) sessionStorage.setItem(PLACE, place);
});

document.getElementById("select-routine")?.addEventListener("click", () => {
  for (const box of document.querySelectorAll("[data-routine]")) box.checked = true;
});

if (PLACE in sessionStorage) go(Number(sessionStorage.getItem(PLACE)));
sessionStorage.removeItem(PLACE);
