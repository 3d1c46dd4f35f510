// Runs an adapter in its real framework, for the scenarios in tests/adapters: `node driver.ts ai-sdk|mastra`.
// It reads one JSON message to a line, and prints one JSON answer to a line. Messages may overlap.

import { createInterface } from "node:readline";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import type { ModelMessage } from "ai";
import { connect, type Memory, WunderlandError } from "wunderland-memory";

interface Message {
  id: number;
  connect: { url: string; token: string; optional?: boolean; timeout?: number };
  model: string;
  conversation: string;
  user: string | null;
  message: string;
  stream: boolean;
}

type Framework = (memory: Memory, message: Message) => Promise<{ text: string; history: unknown }>;

const instructions = "You are Ada.";

function modelAt(baseURL: string) {
  return createOpenAICompatible({ name: "scripted", baseURL, apiKey: "made-up" })("scripted");
}

async function aiSdk(): Promise<Framework> {
  const { generateText, streamText } = await import("ai");
  const { withMemory } = await import("wunderland-memory/ai");
  const histories = new Map<string, ModelMessage[]>();

  return async (memory, { model, conversation, user, message, stream }) => {
    const key = JSON.stringify([model, conversation, user]);
    const messages: ModelMessage[] = [...(histories.get(key) ?? []), { role: "user", content: message }];
    const settings = await withMemory(
      { model: modelAt(model), instructions, messages, maxRetries: 0 },
      memory,
      {
        session: conversation,
        ...(user !== null && { user }),
      },
    );
    const result = stream ? streamText({ ...settings, onError() {} }) : await generateText(settings);
    if ("stream" in result) {
      for await (const part of result.stream) if (part.type === "error") throw part.error;
    }
    const history = [...messages, ...(await result.responseMessages)];
    histories.set(key, history);
    return { text: await result.text, history };
  };
}

async function mastra(): Promise<Framework> {
  process.env.MASTRA_TELEMETRY_DISABLED = "1";
  process.env.MASTRA_OFFLINE = "1";
  const { Agent } = await import("@mastra/core/agent");
  const { MockMemory } = await import("@mastra/core/memory");
  const { memoryProcessor } = await import("wunderland-memory/mastra");
  const stores = new Map<string, InstanceType<typeof MockMemory>>();
  const histories = new Map<string, ModelMessage[]>();

  return async (memory, { model, conversation, user, message, stream }) => {
    const key = JSON.stringify([model, conversation, user]);
    // Mastra's own store needs a resource. A program that has no users keeps the history itself.
    const store = user === null ? undefined : (stores.get(key) ?? new MockMemory());
    if (store) stores.set(key, store);
    const agent = new Agent({
      id: "ada",
      name: "Ada",
      instructions,
      model: modelAt(model),
      maxRetries: 0,
      memory: store,
      inputProcessors: [memoryProcessor(memory)],
    });
    const messages: ModelMessage[] = [...(histories.get(key) ?? []), { role: "user", content: message }];
    const options = { maxSteps: 10, memory: { thread: conversation, resource: user ?? undefined } };
    const result = await (stream
      ? (await agent.stream(messages, options)).getFullOutput()
      : agent.generate(messages, options));
    if (result.error) throw result.error;
    if (store) return { text: result.text, history: await store.recall({ threadId: conversation }) };
    const history = [...messages, ...(result.response.messages as ModelMessage[])];
    histories.set(key, history);
    return { text: result.text, history };
  };
}

function describe(thrown: unknown) {
  for (let error = thrown; error instanceof Error; error = error.cause) {
    if (error instanceof WunderlandError) return String(error);
  }
  return String(thrown);
}

const framework = await { "ai-sdk": aiSdk, mastra }[process.argv[2] as "ai-sdk" | "mastra"]();
const connections = new Map<string, Memory>();
const warnings: string[] = [];
const logger = { warn: (message: string) => warnings.push(message) };
console.log = console.info = console.error; // only answers may go to standard output

async function answer(message: Message) {
  try {
    const key = JSON.stringify(message.connect);
    const { timeout, ...options } = message.connect;
    const memory =
      connections.get(key) ??
      (await connect({ ...options, timeoutMs: timeout ? timeout * 1000 : undefined, logger }));
    connections.set(key, memory);
    const { text, history } = await framework(memory, message);
    return { text, history: JSON.stringify(history) };
  } catch (error) {
    return { error: describe(error) };
  }
}

createInterface({ input: process.stdin }).on("line", async (line) => {
  const message: Message = JSON.parse(line);
  const outcome = await answer(message);
  process.stdout.write(`${JSON.stringify({ id: message.id, ...outcome, warnings: warnings.splice(0) })}\n`);
});
