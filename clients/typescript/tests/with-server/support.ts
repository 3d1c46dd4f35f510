// The tests in this folder need a server with the agent "ada". tests/typescript/test_package.py starts one.

import assert from "node:assert/strict";
import { MockLanguageModelV4 } from "ai/test";
import { connect, type Memory } from "wunderland-memory";

export const server = { url: process.env.WUNDERLAND_URL, token: process.env.WUNDERLAND_TOKEN };
export const memory = await connect();

export type Call = [tool: string, input: object];

/** A model that gives these replies in order: a text, or calls of tools. */
export function scripted(...replies: (string | Call[])[]) {
  return new MockLanguageModelV4({
    async doGenerate() {
      const reply = replies.shift() ?? assert.fail("The script has no more replies.");
      return {
        content:
          typeof reply === "string"
            ? [{ type: "text", text: reply }]
            : reply.map(([toolName, input]) => ({
                type: "tool-call",
                toolCallId: crypto.randomUUID(),
                toolName,
                input: JSON.stringify(input),
              })),
        finishReason: { unified: typeof reply === "string" ? "stop" : "tool-calls", raw: undefined },
        usage: {
          inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
          outputTokens: { total: 1, text: 1, reasoning: 0 },
        },
        warnings: [],
      };
    },
  });
}

export function lastRequest(model: MockLanguageModelV4) {
  return JSON.stringify(model.doGenerateCalls.at(-1)?.prompt);
}

export function toolNames(model: MockLanguageModelV4) {
  return model.doGenerateCalls.at(-1)?.tools?.map(({ name }) => name);
}

export const MEMORY_TOOLS = ["read_working_memory", "update_working_memory", "edit_working_memory"];

/** How many ticks old each item in a buffer is. */
export async function ages(chat: Memory) {
  const answer = await chat.callTool({ name: "retrieve_by_type", input: { buffer_type: "episodic" } });
  assert.ok(answer.success);
  return (answer.output.items as { age_ticks: number }[]).map((item) => item.age_ticks);
}
