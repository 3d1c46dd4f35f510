// Keeps the links to an agent's memories up to date.

import { byId } from "./dom.js";

// Returns a function that takes the id of the agent's latest version, as each poll gives it.
export function bindMemories(workspace) {
  let shown = workspace.dataset.latest;

  return async (latest) => {
    if (latest === shown) return;
    const query = new URLSearchParams({ since: shown });
    shown = latest;
    const wasOpen = byId("memories").querySelector("details")?.open;
    await htmx.ajax("GET", `${workspace.dataset.memories}?${query}`, { source: workspace, target: "#memories", swap: "outerHTML" });
    if (wasOpen) byId("memories").querySelector("details")?.setAttribute("open", "");
  };
}
