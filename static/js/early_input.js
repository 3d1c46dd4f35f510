// A page can be typed into before its scripts have arrived. Forms that react to typing catch up here.

function changedFields(form) {
  const untouched = form.cloneNode(true);
  untouched.reset();
  return [...form.elements].filter((field, index) => {
    const { value, checked } = untouched.elements[index];
    return field.type === "radio" ? field.checked && !checked : field.value !== value || field.checked !== checked;
  });
}

// htmx is ready by now, since it handles this event on the document, which gets it before the window.
addEventListener("DOMContentLoaded", () => {
  for (const field of [...document.querySelectorAll("form[hx-trigger]")].flatMap(changedFields)) {
    for (const name of ["input", "change"]) field.dispatchEvent(new Event(name, { bubbles: true }));
  }
});
