import type { LanguageModel } from "ai";
import type { AdapterOptions, Memory } from "./index.js";

/**
 * Adds the memory and its tools to the settings of one `generateText` or `streamText` call (AI SDK 7).
 *
 *     await generateText(await withMemory({ model, messages }, memory, { user, session }));
 *     new ToolLoopAgent({ model, prepareCall: (call) => withMemory(call, memory) });
 *
 * Without a `session`, here or on `memory`, the buffer lasts for this one message.
 * Without a `stopWhen`, the model gets 20 steps, so that it can still answer after it has used a tool.
 */
export function withMemory<const Settings extends { model: LanguageModel }>(
  settings: Settings,
  memory: Memory,
  options?: AdapterOptions,
): Promise<Settings>;
