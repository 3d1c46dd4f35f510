// Sending one form loads the page again. What was entered in the page's other forms is put back.

import { toast } from "./toasts.js";

const KEPT = "other forms";
const NEW_ON_EACH_LOAD = ["csrfmiddlewaretoken", "form_id", "form_page"];

// htmx's forms do not reload the page. `autocomplete="off"` marks forms that may hold a secret or that kept_ticks.js restores.
const forms = () => document.querySelectorAll("form[method=post]:not([hx-post], [autocomplete=off])");
const isBox = (field) => ["checkbox", "radio"].includes(field.type);

function isEntered(field) {
  if (isBox(field)) return field.checked !== field.defaultChecked;
  if (field.type !== "select-one") return field.value !== field.defaultValue;
  return field.selectedIndex !== Math.max(0, [...field.options].findIndex((option) => option.defaultSelected));
}

// A key includes the form's hidden fields, such as versions, so a form whose subject has changed is not restored.
function* fieldsByKey(form) {
  const fields = [...form.elements].filter((field) => field.name && field.matches("input, textarea, select"));
  const hidden = fields.filter((field) => field.type === "hidden" && !NEW_ON_EACH_LOAD.includes(field.name));
  const formKey = JSON.stringify([form.getAttribute("action"), form.getAttribute("id"), hidden.map((field) => field.value)]);
  for (const [index, field] of fields.entries()) {
    if (["hidden", "password", "file"].includes(field.type)) continue;
    yield [`${formKey} ${field.name} ${isBox(field) ? field.value : index}`, field];
  }
}

addEventListener("submit", ({ target, defaultPrevented }) => {
  if (defaultPrevented) return;
  const entered = [...forms()]
    .filter((form) => form !== target)
    .flatMap((form) => [...fieldsByKey(form)])
    .filter(([, field]) => isEntered(field))
    .map(([key, field]) => [key, isBox(field) ? field.checked : field.value]);
  sessionStorage.setItem(KEPT, JSON.stringify(entered));
});

const kept = new Map(JSON.parse(sessionStorage.getItem(KEPT)));
sessionStorage.removeItem(KEPT);
const restored = kept.size ? [...forms()].flatMap((form) => [...fieldsByKey(form)]).filter(([key]) => kept.has(key)) : [];
for (const [key, field] of restored) {
  field[isBox(field) ? "checked" : "value"] = kept.get(key);
  field.closest("details")?.setAttribute("open", "");
}
if (restored.length) {
  const answer = document.getElementById("toasts").textContent.trim();
  toast(`${answer} What you entered elsewhere on this page is kept, and not sent yet.`, "warning");
}
