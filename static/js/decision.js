// A proposal's form has several buttons. The one that fits what was entered is highlighted, and Enter presses it.

function fittingButton(form, field) {
  const comment = field?.closest("[data-comment]");
  if (comment) return comment.querySelector("button");
  const approve = form.querySelector("[data-approve]");
  const { edited, reason } = form.elements;
  const isEdited = edited && (edited.value !== edited.defaultValue || "edited" in edited.dataset);
  if (isEdited || form.querySelector("[data-revert]:checked, [type=radio]:checked")) return approve;
  if (reason?.value.trim() || (reason && field === reason)) return form.querySelector("[data-reject]");
  return approve?.dataset.approve === "risky" ? null : approve;
}

function highlight(form, field) {
  const fitting = fittingButton(form, field);
  for (const button of form.querySelectorAll("button")) {
    button.classList.toggle("primary", button === fitting);
    button.classList.toggle("destructive", button !== fitting && "reject" in button.dataset);
  }
  return fitting;
}

for (const form of document.querySelectorAll("form[data-decision]")) {
  highlight(form);
  for (const name of ["input", "focusin"]) {
    form.addEventListener(name, ({ target }) => target.matches("input, textarea") && highlight(form, target));
  }
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing || !event.target.matches("input")) return;
    event.preventDefault();
    highlight(form, event.target)?.click();
  });
}

// After a comment, the page is the answer to a post, so that it still has the edit and the ticks. Giving it the
// proposal's own address makes Back and Reload load the proposal, and not ask to send the form again.
const page = document.querySelector("form[data-page]")?.dataset.page;
if (page && page !== location.pathname) history.replaceState(null, "", page);
