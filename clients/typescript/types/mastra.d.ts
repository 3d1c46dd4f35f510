import type { InputProcessor } from "@mastra/core/processors";
import type { RequestContext } from "@mastra/core/request-context";
import type { AdapterOptions, Memory } from "./index.js";

export { connect } from "./index.js";

export type Name = string | ((context: RequestContext) => string);

/**
 * Gives a Mastra agent the memory and its tools.
 *
 *     new Agent({ id, name, instructions, model, inputProcessors: [memoryProcessor(memory)] });
 *
 * A call's resource is the user and its thread is the session, unless `options` or `memory` names another.
 * Without a thread, the buffer lasts for one message.
 */
export function memoryProcessor(memory: Memory, options?: AdapterOptions<Name>): InputProcessor;
