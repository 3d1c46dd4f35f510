export interface ConnectOptions {
  /** The dashboard's address, such as `http://127.0.0.1:8000`. Default: `WUNDERLAND_URL`. */
  url?: string | undefined;
  /** From the agent's Connect tab. Without `url`, the default is `WUNDERLAND_TOKEN` or `WUNDERLAND_TOKEN_FILE`. */
  token?: string | undefined;
  /** A conversation, which has its own buffer. Default: `"default"`. */
  session?: string;
  /** An end user, who has their own memory. */
  user?: string;
  /** Lets `connect` and the adapters go on without the memory while the server is down. They log that. */
  optional?: boolean;
  /** How long one request may take. Default: 45,000, or 5,000 with `optional`. */
  timeoutMs?: number;
  /** Default: `console`. */
  logger?: Logger;
}

export interface Logger {
  warn(message: string): void;
}

/** Connects to the token's agent. Call it once, and use `forUser` and `forSession` for each conversation. */
export function connect(options?: ConnectOptions): Promise<Memory>;

/** An agent's memory, buffer and prompt, for one user and one session. */
export interface Memory {
  readonly user: string | undefined;
  readonly session: string;
  readonly optional: boolean;
  readonly logger: Logger;
  /** All tools. Empty while an `optional` connection has never reached the server. */
  readonly tools: Tool[];
  /** One group of tools, with the instructions that tell a model how to use them. */
  toolset(group?: ToolGroup): Promise<Toolset>;
  /** The same agent and session, for an end user. It shares this connection. */
  forUser(user: string): Memory;
  /** The same agent and user in another conversation, with its own buffer. It shares this connection. */
  forSession(session: string): Memory;
  /** Ticks the buffer, and returns the prompt for the user's message, which is not stored. */
  beginTurn(message: string, options?: TurnOptions): Promise<Prompt>;
  /** Returns the prompt without a tick. After a tool call, give it the user's message again. */
  buildPrompt(message?: string, options?: PromptOptions): Promise<Prompt>;
  /** Runs a tool. A refused call is not thrown: it is an answer, worded for the model to correct. */
  callTool(call: ToolCall): Promise<ToolAnswer>;
}

export interface PromptOptions {
  /** The token budget for this prompt, in place of the agent's own. */
  budget?: number;
}

export interface TurnOptions extends PromptOptions {
  /** The user's previous messages, oldest first, if this session joins a conversation late. */
  earlier?: readonly string[];
}

export interface Prompt {
  /** The whole prompt. */
  text: string;
  /** The part that changes only when the memory does. Put it in the system prompt, which providers cache. */
  stable: string;
  /** The part for this message. Send it before the user's newest message, and keep it out of the history. */
  recalled: string;
  /** What counted the tokens. */
  counter: string;
  /** The section that the agent's own runtime would build. */
  runtime_section: string;
  persistent: Measures & { text: string; limit: number };
  /** The other memories in the prompt, such as shared ones and the user's. */
  memories: (Measures & { name: string })[];
}

export interface Measures {
  tokens: number;
  /** Whether the memory is over its limit. */
  truncated: boolean;
  /** The numbers of the lines that are left out. */
  dropped_lines: number[];
}

export type ToolGroup = "memory" | "buffer" | "all";

export interface Toolset {
  instructions: string;
  /** `tick_buffer` is not among them, because `beginTurn` ticks. */
  tools: Tool[];
}

export interface Tool {
  name: string;
  description: string;
  inputSchema: InputSchema;
  execute(input: unknown): Promise<ToolAnswer>;
}

/** A JSON Schema. */
export type InputSchema = { type: "object"; properties: Record<string, object>; required?: string[] };

export interface ToolCall {
  name: string;
  input?: unknown;
}

export type ToolAnswer =
  | { success: true; output: Record<string, unknown> }
  | { success: false; error: { code: string; message: string; [detail: string]: unknown } };

/** The options that every adapter takes. The program chooses the user and the session, never the model. */
export interface AdapterOptions<Name = string> {
  /** Default: `"all"`. */
  tools?: ToolGroup;
  user?: Name;
  session?: Name;
}

/** The base of every error that this package throws. `code` is stable, and the message is for people. */
export class WunderlandError extends Error {
  readonly code: string;
}
export class InvalidInput extends WunderlandError {}
export class LimitExceeded extends InvalidInput {}
export class NotFound extends WunderlandError {}
export class Unauthorized extends WunderlandError {}
export class Forbidden extends WunderlandError {}
export class RateLimited extends WunderlandError {
  readonly retryAfterSeconds: number;
}
/** The server is down or busy, or something else answered in its place. Trying again may help. */
export class Unavailable extends WunderlandError {
  /** False if the request never left. Otherwise it may have taken effect. */
  readonly wasSent: boolean;
}
