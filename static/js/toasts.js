// Confirmations fade by themselves. An error stays until it is clicked or something succeeds.

const region = document.getElementById("toasts");

function expire(element) {
  if (!element.classList.contains("error")) {
    setTimeout(() => element.remove(), 2500 + 40 * element.textContent.length);
  }
}

export function toast(text, level = "success") {
  const element = document.createElement("p");
  element.className = `toast ${level}`;
  element.textContent = text;
  region.replaceChildren(element);
  expire(element);
}

export function removeToast(text) {
  for (const element of [...region.children]) {
    if (element.textContent === text) element.remove();
  }
}

[...region.children].forEach(expire);
region.addEventListener("click", () => region.replaceChildren());
