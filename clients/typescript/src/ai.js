// For the Vercel AI SDK.

/** @import { PrepareStepFunction, ToolSet } from "ai" */

import { dynamicTool, gateway, isStepCount, jsonSchema, wrapLanguageModel } from "ai";
import { InvalidInput } from "./errors.js";
import { requestFor, withRequest } from "./messages.js";
import { checkAdapter, Run } from "./run.js";

export { connect } from "./index.js";

const MOST_STEPS = 20; // as in the SDK's own agent

/**
 * @typedef {object} OwnSettings
 * @property {ToolSet} [tools]
 * @property {readonly string[]} [activeTools]
 * @property {unknown} [stopWhen]
 * @property {PrepareStepFunction<ToolSet>} [prepareStep]
 */

/** @type {typeof import("../types/ai.js").withMemory} */
export async function withMemory(settings, memory, options = {}) {
  checkAdapter(memory, options);
  // The SDK ignores these, so one user's facts would be saved where every user gets them.
  const misplaced = ["user", "session"].find((key) => key in settings);
  if (misplaced) {
    throw new InvalidInput(
      `The ${misplaced} belongs in the third argument: withMemory(settings, memory, { ${misplaced} }).`,
    );
  }
  const run = await Run.start(memory, options);
  const own = /** @type {OwnSettings} */ (settings);

  const tools = { ...own.tools };
  for (const { name, description, inputSchema, execute } of run.tools) {
    if (name in tools) throw new InvalidInput(`The memory has a tool named ${name} too. Rename your own.`);
    tools[name] = dynamicTool({ description, inputSchema: jsonSchema(inputSchema), execute });
  }

  // The program's list can name only its own tools. An empty one means that the model gets no tools at all.
  const activeTools = own.activeTools?.length
    ? [...own.activeTools, ...run.tools.map(({ name }) => name)]
    : own.activeTools;

  /** @type {unknown} */
  let stepsOfThisCall;

  /** @type {PrepareStepFunction<ToolSet>} */
  async function prepareStep(step) {
    stepsOfThisCall ??= step.steps;
    if (step.stepNumber === 0 && step.steps !== stepsOfThisCall) {
      throw new InvalidInput(
        "These settings were already used, and two conversations must not share a buffer. Call withMemory " +
          "for each message. In a ToolLoopAgent, write `prepareCall: (call) => withMemory(call, memory)`.",
      );
    }
    const prepared = await own.prepareStep?.(step);
    const request = await requestFor(run, step.messages);
    const chosen = prepared?.model ?? step.model;
    // Messages that prepareStep returns are carried into later steps. Those that a middleware adds are not.
    const model = wrapLanguageModel({
      model:
        typeof chosen === "string"
          ? (globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway).languageModel(chosen)
          : chosen,
      middleware: {
        transformParams: async ({ params }) => ({ ...params, prompt: withRequest(params.prompt, request) }),
      },
    });
    return { ...prepared, model };
  }

  return { ...settings, tools, activeTools, prepareStep, stopWhen: own.stopWhen ?? isStepCount(MOST_STEPS) };
}
