import type { AdapterOptions, InputSchema, Memory } from "./index.js";

export { connect } from "./index.js";

/**
 * Gives Wunderland's library the memory and its tools.
 *
 *     const { tools, sendText } = await forWunderland(memory);
 *     const app = await createWunderland({ tools: { custom: tools } });
 *     await sendText(app.session("chat-1"), "Hello", { userId: "ed" });
 *
 * `userId` is the user and the session's id is the session, unless `options` or `memory` names another.
 * That library takes no system prompt for a message. So the memory goes in front of the message's text, and
 * stays in the session's history. The tools are fixed when the app is made, so this needs the server to be up.
 */
export function forWunderland(memory: Memory, options?: AdapterOptions): Promise<WunderlandMemory>;

export interface WunderlandMemory {
  tools: WunderlandTool[];
  sendText<Result, Options extends { userId?: string }>(
    session: WunderlandSession<Result, Options>,
    text: string,
    options?: NoInfer<Options>,
  ): Promise<Result>;
}

export interface WunderlandSession<Result, Options> {
  readonly id: string;
  messages(): { role: string; content: string }[];
  sendText(text: string, options?: Options): Promise<Result>;
}

export interface WunderlandTool {
  id: string;
  name: string;
  displayName: string;
  description: string;
  inputSchema: InputSchema;
  category: "productivity";
  execute(
    input: unknown,
    context?: { userContext?: { userId?: string } },
  ): Promise<{ success: boolean; output?: unknown; error?: string; details?: Record<string, unknown> }>;
}
