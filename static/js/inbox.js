// The inbox by keyboard. A decision, or showing what is new, reloads the page. The focus is then restored.

import { keepTicks } from "./kept_ticks.js";
import { toast } from "./toasts.js";

const PLACE = "place in the inbox";
const bulk = document.getElementById("bulk");
const entries = [...document.querySelectorAll(".entry")];
const current = () => entries.indexOf(document.activeElement.closest(".entry"));
const go = (index) => entries[Math.max(0, Math.min(index, entries.length - 1))]?.focus();

addEventListener("keydown", (event) => {
  const typing = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "j" || event.key === "k") return go(current() + (event.key === "j" ? 1 : -1));
  if (event.repeat || !/^[aorx]$/.test(event.key)) return;
  const control = entries[current()]?.querySelector(`[data-key=${event.key}]`);
  if (!control) return;
  event.preventDefault();
  if (control.matches("[name=reason]")) control.focus();
  else control.click();
});

const selected = () => [...document.querySelectorAll("[form=bulk]:checked")];

function showCount() {
  const count = document.getElementById("selected-count");
  if (count) count.textContent = selected().length ? `\u00a0(${selected().length})` : "";
}

bulk?.addEventListener("submit", (event) => {
  const reverting = selected().map((box) => box.closest(".entry")).find((entry) => entry.querySelector("[data-revert]:checked, [name=reason]:not(:placeholder-shown)"));
  if (!reverting) return;
  event.preventDefault();
  reverting.focus();
  toast("Nothing was done, because a selected entry has ticks or a reason. Decide that entry first, or unselect it.", "warning");
});

addEventListener("submit", ({ submitter, defaultPrevented }) => {
  const entry = submitter?.closest(".entry");
  if (entry && !defaultPrevented) sessionStorage.setItem(PLACE, entries.indexOf(entry));
});

document.getElementById("news").addEventListener("click", keepTicks);

addEventListener("change", showCount);

document.getElementById("select-routine")?.addEventListener("click", () => {
  for (const box of document.querySelectorAll("[data-routine]")) box.checked = true;
  showCount();
});

const place = sessionStorage.getItem(PLACE);
sessionStorage.removeItem(PLACE);
if (place !== null) go(Number(place));
showCount();
