// What all adapters share: sessions, ticks, instructions and tool calls. It mirrors memory/adapters/common.py.

/** @import * as api from "../types/index.js" */

import { checkedGroup, refuseUnknown } from "./checks.js";
import { InvalidInput, Unavailable } from "./errors.js";
import { isObject } from "./http.js";

const ABOUT_RECALLED =
  "More of your memory may come before the user's newest message, in <recalled_memory> tags. " +
  "The user did not write it and does not see it.";
const NO_MEMORY = "Your memory cannot be reached right now, so it is not shown. Do not take it to be empty.";
const NOT_SENT = "The memory cannot be reached right now. Nothing was saved or read.";
const NO_ANSWER =
  "The memory did not answer, so it is not known whether this call took effect. Check before you repeat it.";
const NOT_SHOWN =
  "Nothing was saved: this update would replace a memory that you were not shown. Read the memory first.";
const SENT_TOGETHER =
  "Nothing was written: this update was sent together with another call, whose answer has " +
  "lines that it would remove. Make the update from that answer, and send it again.";
const NEWS = /^[^\w\n]*Your proposal \d+ is (?:pending|approved|rejected|superseded)\..*/ms;
const SESSION_NAME = /^(?! )(?:[^\p{C}\p{Z}]| ){1,100}(?<! )$/u;

/**
 * What one request to the model gets of the memory.
 * @typedef {object} Request
 * @property {string} instructions They change only when the memory does, so that the provider's cache holds.
 * @property {string} recalled A message to put before the user's newest, for this request only. It may be empty.
 */

/**
 * @param {api.Memory} memory
 * @param {api.AdapterOptions<unknown>} options
 */
export function checkAdapter(memory, options) {
  if (typeof memory?.beginTurn !== "function") {
    throw new InvalidInput("The memory must come from `await connect(…)`.");
  }
  refuseUnknown(options, ["tools", "user", "session"]);
  checkedGroup(options.tools ?? "all");
}

/** The work on one message from the user, over however many requests to the model. */
export class Run {
  /** @type {api.Tool[]} Empty if the server has never been reached. */
  tools = [];
  #memory;
  #isNewSession;
  /** @type {string | undefined} */
  #guidance;
  /** @type {string | undefined} What the turn told of the model's proposals. Undefined before the tick. */
  #news;
  /** @type {string | undefined} The memory's text in the last answer to the model's current calls. */
  #shown;
  #isBlind = false;
  /** @type {Promise<unknown>} */
  #queue = Promise.resolve();

  /**
   * The user and the session come from `options`, or else from `memory`, or else from the framework.
   * @param {api.Memory} memory
   * @param {api.AdapterOptions} options
   * @param {{ user?: string, conversation?: string }} [framework]
   */
  static async start(memory, options, { user, conversation } = {}) {
    // An option that is there but undefined is a lookup that failed, which `forUser` and `forSession` refuse.
    if ("user" in options) memory = memory.forUser(/** @type {string} */ (options.user));
    else if (memory.user === undefined && user !== undefined) memory = memory.forUser(user);

    let isNewSession = false;
    if ("session" in options) memory = memory.forSession(/** @type {string} */ (options.session));
    else if (memory.session === "default") {
      isNewSession = !conversation;
      memory = memory.forSession(conversation ? await sessionOf(conversation) : `run-${crypto.randomUUID()}`);
    }

    const run = new Run(memory, isNewSession);
    try {
      const { instructions, tools } = await memory.toolset(options.tools);
      run.#guidance = `${instructions}\n\n${ABOUT_RECALLED}`;
      run.tools = tools.map((tool) => ({ ...tool, execute: (input) => run.callTool(tool.name, input) }));
    } catch (error) {
      run.#goOnAfter(error);
    }
    return run;
  }

  /**
   * @param {api.Memory} memory
   * @param {boolean} isNewSession
   */
  constructor(memory, isNewSession) {
    this.#memory = memory;
    this.#isNewSession = isNewSession;
  }

  get user() {
    return this.#memory.user;
  }

  /**
   * The newest message chooses the lines of each request. Only the first request that gets through ticks.
   * @param {string[]} messages the user's, oldest first
   * @param {boolean} hasUsedTools since the newest message. At a run's start, it means that the run resumes.
   * @returns {Promise<Request>}
   */
  async request(messages, hasUsedTools) {
    if (this.#guidance === undefined) return { instructions: NO_MEMORY, recalled: "" };
    const message = messages.at(-1) ?? "";
    const hasTicked = this.#news !== undefined || (hasUsedTools && !this.#isBlind);
    this.#shown = undefined;
    try {
      const earlier = this.#isNewSession ? messages.slice(0, -1) : [];
      const prompt = await (hasTicked
        ? this.#memory.buildPrompt(message)
        : this.#memory.beginTurn(message, { earlier }));
      const recalled = prompt.recalled + (this.#news ?? "");
      // A decision is told once, and no history keeps it. So the run's later requests repeat it.
      this.#news ??= NEWS.exec(prompt.recalled)?.[0] ?? "";
      this.#isBlind = false;
      return {
        instructions: `${this.#guidance}\n\n${prompt.stable}`,
        recalled: recalled && `<recalled_memory>\n${recalled}</recalled_memory>`,
      };
    } catch (error) {
      this.#goOnAfter(error);
      if (hasTicked) this.#news ??= "";
      this.#isBlind = true;
      return { instructions: `${this.#guidance}\n\n${NO_MEMORY}`, recalled: "" };
    }
  }

  /**
   * Frameworks start a model's calls together. They take effect in the order in which they arrive.
   * @param {string} name
   * @param {unknown} input
   */
  callTool(name, input) {
    const answer = this.#queue.then(() => this.#call(name, input));
    this.#queue = answer.catch(() => {});
    return answer;
  }

  /**
   * @param {string} name
   * @param {unknown} input
   * @returns {Promise<api.ToolAnswer>}
   */
  async #call(name, input) {
    if (name === "update_working_memory") {
      if (this.#isBlind) return { success: false, error: { code: "conflict", message: NOT_SHOWN } };
      if (this.#shown !== undefined && isObject(input) && typeof input.content === "string") {
        const kept = new Set(["", ...input.content.split("\n")]);
        if (this.#shown.split("\n").some((line) => !kept.has(line))) {
          return { success: false, error: { code: "conflict", message: SENT_TOGETHER } };
        }
      }
    }
    try {
      const answer = await this.#memory.callTool({ name, input });
      const body = answer.success ? answer.output : answer.error;
      if (typeof body.content === "string" && "version" in body) this.#shown = body.content;
      return answer;
    } catch (error) {
      const { code, wasSent } = this.#goOnAfter(error);
      return { success: false, error: { code, message: wasSent ? NO_ANSWER : NOT_SENT } };
    }
  }

  /**
   * Logs an outage that the program has chosen to go on through. Any other error is thrown again.
   * @param {unknown} error
   */
  #goOnAfter(error) {
    if (!(this.#memory.optional && error instanceof Unavailable)) throw error;
    this.#memory.logger.warn(`Going on without the memory. ${error.message}`);
    return error;
  }
}

/**
 * A framework's id for a conversation may be one that a session cannot have.
 * @param {string} conversation
 */
async function sessionOf(conversation) {
  if (SESSION_NAME.test(conversation)) return conversation;
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(conversation));
  return Array.from(new Uint8Array(digest, 0, 16), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
