// For Mastra.

/** @import { ProcessInputStepArgs } from "@mastra/core/processors" */
/** @import { AdapterOptions, Tool } from "../types/index.js" */

import { MASTRA_RESOURCE_ID_KEY, RequestContext } from "@mastra/core/request-context";
import { createTool } from "@mastra/core/tools";
import { requestFor, withRequest } from "./messages.js";
import { checkAdapter, Run } from "./run.js";

export { connect } from "./index.js";

/** @type {typeof import("../types/mastra.js").memoryProcessor} */
export function memoryProcessor(memory, options = {}) {
  checkAdapter(memory, options);
  /** @type {WeakMap<object, Run>} By the state that Mastra makes for each call. */
  const runs = new WeakMap();

  /** @param {Pick<ProcessInputStepArgs, "state" | "requestContext"> & Partial<ProcessInputStepArgs>} step */
  async function runOf({ state, messageList, requestContext = new RequestContext() }) {
    const started = runs.get(state);
    if (started) return started;

    /** @type {AdapterOptions} */
    const resolved = { tools: options.tools };
    for (const key of /** @type {const} */ (["user", "session"])) {
      const name = options[key];
      if (key in options) resolved[key] = typeof name === "function" ? name(requestContext) : name;
    }
    // The request context has the thread too, but a program may share one context between calls.
    const thread = messageList?.serialize().memoryInfo;
    const user =
      thread?.resourceId ?? /** @type {string | undefined} */ (requestContext.get(MASTRA_RESOURCE_ID_KEY));
    const run = await Run.start(memory, resolved, { user, conversation: thread?.threadId });
    runs.set(state, run);
    return run;
  }

  return {
    id: "wunderland-memory",
    async processInputStep(step) {
      const { tools } = await runOf(step);
      return {
        tools: { ...step.tools, ...Object.fromEntries(tools.map((tool) => [tool.name, converted(tool)])) },
      };
    },
    // Mastra stores nothing that this step adds.
    async processLLMRequest({ state, messageList, requestContext, prompt }) {
      const run = await runOf({ state, messageList, requestContext });
      return { prompt: withRequest(prompt, await requestFor(run, prompt)) };
    },
  };
}

/** @param {Tool} tool */
function converted({ name, description, inputSchema, execute }) {
  return createTool({
    id: name,
    description,
    // A Standard Schema that lets all input pass. The server checks it, and forgives what models often send.
    inputSchema: {
      "~standard": {
        version: /** @type {const} */ (1),
        vendor: "wunderland-memory",
        validate: (/** @type {unknown} */ value) => ({ value }),
        jsonSchema: { input: () => structuredClone(inputSchema), output: () => structuredClone(inputSchema) },
      },
    },
    execute: (input) => execute(input),
  });
}
