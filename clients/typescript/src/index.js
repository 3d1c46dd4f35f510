/** @import * as api from "../types/index.js" */

import { checkedGroup, checkedName, refuseUnknown } from "./checks.js";
import { configured } from "./environment.js";
import { InvalidInput, NotFound, Unavailable } from "./errors.js";
import { Http } from "./http.js";

export {
  Forbidden,
  InvalidInput,
  LimitExceeded,
  NotFound,
  RateLimited,
  Unauthorized,
  Unavailable,
  WunderlandError,
} from "./errors.js";

// The server reads no more than this, so no more is sent.
const MESSAGE_CHARACTERS = 100_000;
const MOST_EARLIER = 4;
const CORRECTABLE = [400, 403, 413, 503]; // a model can correct or repeat a call that got one of these

/**
 * @typedef {{ session: string, user?: string }} Scope
 * @typedef {{ name: string, description: string, input_schema: api.InputSchema }} Definition
 * @typedef {Record<api.ToolGroup, { instructions: string, tools: Definition[] }>} Toolsets
 * @typedef {{ path: string, toolsets: Toolsets }} Agent
 * @typedef {{ http: Http, optional: boolean, logger: api.Logger, agent?: Agent }} Connection
 */

/** @type {typeof api.connect} */
export async function connect(options = {}) {
  refuseUnknown(options, ["url", "token", "session", "user", "optional", "timeoutMs", "logger"]);
  // Both or neither, so that the environment's token never goes to another server.
  const { url, token } = options.url === undefined && options.token === undefined ? configured() : options;
  const { optional = false, timeoutMs = optional ? 5_000 : 45_000, logger = console } = options;
  /** @type {Scope} */
  const scope = { session: "session" in options ? checkedName("session", options.session) : "default" };
  if ("user" in options) scope.user = checkedName("user", options.user);

  const connection = { http: new Http(url, token, timeoutMs, optional), optional, logger };
  try {
    await findAgent(connection, scope);
  } catch (error) {
    if (!(optional && error instanceof Unavailable)) throw error;
    logger.warn(`Starting without the memory. ${error.message}`);
  }
  return memoryFor(connection, scope);
}

/**
 * Asks the server once. An optional connection asks again until it gets through.
 * @param {Connection} connection
 * @param {Scope} scope
 */
async function findAgent(connection, scope) {
  if (connection.agent) return connection.agent;
  const { items } = /** @type {{ items: { id: string }[] }} */ (
    await connection.http.request("agents", { expect: "items", query: scope })
  );
  if (!items[0] || items.length > 1) {
    throw new NotFound("The token must reach exactly one agent. Make one on that agent's Connect tab.");
  }
  const toolsets = /** @type {Toolsets} */ (await connection.http.request("toolsets", { expect: "all" }));
  connection.agent = { path: `agents/${encodeURIComponent(items[0].id)}`, toolsets };
  return connection.agent;
}

/**
 * @param {Connection} connection
 * @param {Scope} scope
 * @returns {api.Memory}
 */
function memoryFor(connection, scope) {
  /**
   * @param {"turn" | "prompt"} route
   * @param {object} fields
   */
  async function prompt(route, fields) {
    const { path } = await findAgent(connection, scope);
    const request = { expect: "stable", query: scope, body: JSON.stringify(fields) };
    return /** @type {api.Prompt} */ (
      await connection.http.request(`${path}/${route}`, { ...request, onlyReads: route === "prompt" })
    );
  }

  /** @type {api.Memory["callTool"]} */
  async function callTool(call) {
    let body;
    try {
      body = JSON.stringify(call ?? null);
    } catch (error) {
      return { success: false, error: { code: "invalid_input", message: `The call is not JSON: ${error}.` } };
    }
    const { path } = await findAgent(connection, scope);
    return /** @type {api.ToolAnswer} */ (
      await connection.http.request(`${path}/tools`, {
        expect: "success",
        query: scope,
        body,
        onlyReads: call?.name === "read_working_memory",
        statuses: [200, ...CORRECTABLE],
      })
    );
  }

  /**
   * @param {Definition} definition
   * @returns {api.Tool}
   */
  function toolFrom({ name, description, input_schema }) {
    return { name, description, inputSchema: input_schema, execute: (input) => callTool({ name, input }) };
  }

  return {
    user: scope.user,
    session: scope.session,
    optional: connection.optional,
    logger: connection.logger,
    get tools() {
      return connection.agent?.toolsets.all.tools.map(toolFrom) ?? [];
    },
    async toolset(group = "all") {
      const { instructions, tools } = (await findAgent(connection, scope)).toolsets[checkedGroup(group)];
      return { instructions, tools: tools.map(toolFrom) };
    },
    forUser: (user) => memoryFor(connection, { ...scope, user: checkedName("user", user) }),
    forSession: (session) => memoryFor(connection, { ...scope, session: checkedName("session", session) }),
    async beginTurn(message, options = {}) {
      refuseUnknown(options, ["budget", "earlier"]);
      const { budget, earlier = [] } = options;
      if (!Array.isArray(earlier)) throw new InvalidInput("earlier must be an array of the user's messages.");
      const fields = {
        message: startOf(message),
        budget,
        earlier: earlier.slice(-MOST_EARLIER).map(startOf),
      };
      return prompt("turn", fields);
    },
    async buildPrompt(message = "", options = {}) {
      refuseUnknown(options, ["budget"]);
      return prompt("prompt", { message: startOf(message), budget: options.budget });
    },
    callTool,
  };
}

/**
 * Whatever a user typed or pasted, their turn must not fail on it.
 * @param {unknown} message
 */
function startOf(message) {
  if (typeof message !== "string") throw new InvalidInput("The message must be a string.");
  return message.slice(0, MESSAGE_CHARACTERS).toWellFormed();
}
