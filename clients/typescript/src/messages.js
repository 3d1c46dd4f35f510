// Reads and extends the list of messages that the AI SDK and Mastra both send to a model.

/** @import { Request, Run } from "./run.js" */
/** @typedef {{ role: string, content: string | readonly { type: string, text?: string }[] }} Message */

/**
 * @param {Run} run
 * @param {readonly Message[]} messages
 */
export function requestFor(run, messages) {
  const texts = messages
    .filter(({ role }) => role === "user")
    .map(({ content }) =>
      typeof content === "string"
        ? content
        : content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n"),
    );
  const last = messages.findLast(({ role }) => role === "user" || role === "tool");
  return run.request(texts, last?.role === "tool");
}

/**
 * Returns a new list, so that no history gets the memory.
 * @template {{ role: string }} Own
 * @param {readonly Own[]} messages
 * @param {Request} request
 */
export function withRequest(messages, { instructions, recalled }) {
  /** @type {(Own | { role: "system", content: string } | { role: "user", content: { type: "text", text: string }[] })[]} */
  const extended = [...messages];
  if (recalled) {
    // Some providers move a system message to the start, where this one would spoil the cache.
    const newest = extended.findLastIndex(({ role }) => role === "user");
    const place = newest < 0 ? extended.length : newest;
    extended.splice(place, 0, { role: "user", content: [{ type: "text", text: recalled }] });
  }
  const afterSystem = extended.findIndex(({ role }) => role !== "system");
  extended.splice(afterSystem < 0 ? extended.length : afterSystem, 0, {
    role: "system",
    content: instructions,
  });
  return extended;
}
