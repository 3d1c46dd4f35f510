// Whether the buffer's panel is open, which session it shows, and the form that stores an item.

import { byId } from "./dom.js";

export function bindBuffer(workspace) {
  const [scope, session] = [byId("buffer-scope"), byId("session")];
  let chosen = Boolean(new URLSearchParams(location.search).get("session")); // by the person, not by the page

  function show(name) {
    session.value = name;
    htmx.trigger(document.body, "buffer-stale");
  }

  session.addEventListener("input", () => (chosen = true));
  workspace.addEventListener("click", (event) => {
    const name = event.target.closest("[data-session]")?.dataset.session;
    if (!name) return;
    event.preventDefault();
    chosen = true;
    show(name);
  });

  // The panel opens when the first item arrives, and for any link to it. Only the person closes it.
  let wasInUse = !byId("buffer-glance").hidden;
  byId("buffer").addEventListener("htmx:afterSettle", () => {
    const isInUse = !byId("buffer-glance").hidden;
    if (isInUse && !wasInUse) byId("buffer").open = true;
    wasInUse = isInUse;
  });
  workspace.addEventListener("click", ({ target }) => {
    if (target.closest("#to-buffer, #more-pairs")) byId("buffer").open = true;
  });

  // If the page opened with no live session, show the first that appears. Never switch after that, since the buttons act on it.
  byId("buffer").addEventListener("htmx:afterSettle", () => {
    const { latestSession } = byId("buffer-state").dataset;
    if (latestSession && !chosen && !session.value) show(latestSession);
  });

  // If a button's response has replaced this request's target, it may have used an old filter, so refresh again.
  scope.addEventListener("htmx:beforeOnLoad", ({ detail }) => {
    if (!detail.target.isConnected) htmx.trigger(document.body, "buffer-stale");
  });

  // The address names what the person chose, so that a reload or a link shows the same.
  scope.addEventListener("htmx:afterRequest", () => {
    const fields = [...new FormData(scope)].filter(([name, value]) => value && (chosen || name !== "session"));
    const query = fields.length ? `?${new URLSearchParams(fields)}` : "";
    if (query !== location.search) history.replaceState(null, "", location.pathname + query + location.hash);
  });

  byId("store")?.addEventListener("htmx:afterRequest", ({ detail }) => {
    if (detail.successful) byId("store").elements.item_content.value = "";
  });
}
