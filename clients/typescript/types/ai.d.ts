import type { generateText, LanguageModel, ModelMessage, streamText, ToolLoopAgentSettings } from "ai";
import type { AdapterOptions, Memory } from "./index.js";

export { connect } from "./index.js";

type SettingName =
  | keyof Parameters<typeof generateText>[0]
  | keyof Parameters<typeof streamText>[0]
  | keyof Parameters<NonNullable<ToolLoopAgentSettings["prepareCall"]>>[0];

/** tsc does not look for unknown keys in a generic argument, so this refuses them, as the SDK's own types do. */
type CallSettings<Given> = {
  model: LanguageModel;
  prompt?: string | ModelMessage[] | undefined;
  messages?: ModelMessage[] | undefined;
} & { [Key in keyof Given]: Key extends SettingName ? unknown : never };

/**
 * Adds the memory and its tools to the settings of one `generateText` or `streamText` call (AI SDK 7).
 *
 *     await generateText(await withMemory({ model, messages }, memory, { user, session }));
 *     new ToolLoopAgent({ model, prepareCall: (call) => withMemory(call, memory) });
 *
 * Without a `session`, here or on `memory`, the buffer lasts for this one message.
 * Without a `stopWhen`, the model gets 20 steps, so that it can still answer after it has used a tool.
 * The memory's tools are added to `activeTools`, unless that list is empty.
 */
export function withMemory<const Settings extends CallSettings<Settings>>(
  settings: Settings,
  memory: Memory,
  options?: AdapterOptions,
): Promise<Settings>;
