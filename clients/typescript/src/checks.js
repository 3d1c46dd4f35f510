// Checks of what a program passes, for the mistakes that would mix up users or conversations unnoticed.

import { InvalidInput } from "./errors.js";

/**
 * A misspelt `user` would put one user's facts where every user gets them.
 * @param {object} options
 * @param {string[]} allowed
 */
export function refuseUnknown(options, allowed) {
  const unknown = Object.keys(options).find((key) => !allowed.includes(key));
  if (unknown !== undefined) {
    throw new InvalidInput(`There is no option "${unknown}". The options are ${allowed.join(", ")}.`);
  }
}

/**
 * In a URL, every `undefined`, object or broken string would become the same name.
 * @param {"user" | "session"} what
 * @param {unknown} name
 */
export function checkedName(what, name) {
  if (typeof name !== "string") {
    const given = name === null ? "null" : typeof name;
    throw new InvalidInput(`A ${what}'s name must be a string, not ${given}. Pass the ${what}'s id as text.`);
  }
  if (!name.trim() || !name.isWellFormed()) {
    throw new InvalidInput(`A ${what}'s name must be valid Unicode, and not blank.`);
  }
  return name;
}

/** @param {unknown} group */
export function checkedGroup(group) {
  if (group === "memory" || group === "buffer" || group === "all") return group;
  throw new InvalidInput(`tools cannot be ${JSON.stringify(group)}. Use "memory", "buffer" or "all".`);
}
