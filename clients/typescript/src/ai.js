// For the Vercel AI SDK.

/** @import { PrepareStepFunction, ToolSet } from "ai" */

import { dynamicTool, gateway, isStepCount, jsonSchema, wrapLanguageModel } from "ai";
import { InvalidInput } from "./errors.js";
import { requestFor, withRequest } from "./messages.js";
import { checkAdapter, Run } from "./run.js";

const MOST_STEPS = 20; // as in the SDK's own agent

/** @type {typeof import("../types/ai.js").withMemory} */
export async function withMemory(settings, memory, options = {}) {
  checkAdapter(memory, options);
  const run = await Run.start(memory, options);
  const own =
    /** @type {{ tools?: ToolSet, stopWhen?: unknown, prepareStep?: PrepareStepFunction<ToolSet> }} */ (
      settings
    );

  const tools = { ...own.tools };
  for (const { name, description, inputSchema, execute } of run.tools) {
    if (name in tools) throw new InvalidInput(`The memory has a tool named ${name} too. Rename your own.`);
    tools[name] = dynamicTool({ description, inputSchema: jsonSchema(inputSchema), execute });
  }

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

  return { ...settings, tools, prepareStep, stopWhen: own.stopWhen ?? isStepCount(MOST_STEPS) };
}
