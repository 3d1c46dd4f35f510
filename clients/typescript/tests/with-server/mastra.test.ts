// What is particular to Mastra. The scenarios that all adapters share are in tests/adapters.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Agent } from "@mastra/core/agent";
import { Mastra } from "@mastra/core/mastra";
import { MockMemory } from "@mastra/core/memory";
import { MASTRA_RESOURCE_ID_KEY, RequestContext } from "@mastra/core/request-context";
import { InMemoryStore } from "@mastra/core/storage";
import { createTool } from "@mastra/core/tools";
import { memoryProcessor } from "wunderland-memory/mastra";
import { ages, type Call, lastRequest, MEMORY_TOOLS, memory, scripted, toolNames } from "./support.ts";

const pay = createTool({ id: "pay", description: "Pay.", execute: async () => "paid" });
const STORE: Call[] = [["store_item", { content: "card 4242", priority: "" }]];
const SAVE: Call[] = [["edit_working_memory", { append: "- Likes tea" }]];

function agentWith(model: ReturnType<typeof scripted>, options?: Parameters<typeof memoryProcessor>[1]) {
  const agent = new Agent({
    id: "ada",
    name: "Ada",
    instructions: "You are Ada.",
    model,
    tools: { pay },
    memory: new MockMemory(),
    inputProcessors: [memoryProcessor(memory, options)],
  });
  return new Mastra({ agents: { agent }, storage: new InMemoryStore(), logger: false }).getAgent("agent");
}

function agentWithoutMastrasMemory() {
  return new Agent({
    id: "ada",
    name: "Ada",
    instructions: "You are Ada.",
    model: scripted(SAVE, "Noted."),
    inputProcessors: [memoryProcessor(memory)],
  });
}

test("the resource is the user and the thread is the session", async () => {
  const agent = agentWith(scripted([...STORE, ...SAVE], "Noted.", "Hello."));
  await agent.generate("Hold this", { memory: { resource: "ed", thread: "t1" } });
  await agent.generate("Hi", { memory: { resource: "ed", thread: "t1" } });
  assert.deepEqual(await ages(memory.forUser("ed").forSession("t1")), [1]);
  assert.match((await memory.forUser("ed").buildPrompt()).text, /Likes tea/);
  assert.doesNotMatch((await memory.buildPrompt()).text, /Likes tea/);
});

test("the resource is the user also in an agent that has no Memory of Mastra's", async () => {
  const agent = agentWithoutMastrasMemory();
  await agent.generate("Hi", { memory: { resource: "jo", thread: "t2" } });
  assert.doesNotMatch((await memory.buildPrompt()).text, /Likes tea/);
  assert.match((await memory.forUser("jo").buildPrompt()).text, /Likes tea/);
});

test("calls with no thread share no buffer", async () => {
  const model = scripted(STORE, "Noted.", "Hello.");
  const agent = agentWith(model);
  await agent.generate("Hold this");
  assert.match(lastRequest(model), /Active Context\\n- card 4242/);
  await agent.generate("Hi");
  assert.doesNotMatch(lastRequest(model), /4242/);
});

test("a thread whose id is too long for a session still keeps its buffer", async () => {
  const model = scripted(STORE, "Noted.", "Hello.");
  const agent = agentWith(model);
  const options = { memory: { resource: "flo", thread: "t".repeat(200) } };
  await agent.generate("Hold this", options);
  await agent.generate("Hi", options);
  assert.match(lastRequest(model), /Active Context\\n- card 4242/);
});

test("the user may come from the request context", async () => {
  const named = agentWith(scripted(SAVE, "Noted."), { user: (context) => context.get("customer") as string });
  await named.generate("Hi", { requestContext: new RequestContext([["customer", "gus"]]) });
  assert.match((await memory.forUser("gus").buildPrompt()).text, /Likes tea/);
  await assert.rejects(named.generate("Hi"), /A user's name must be a string/);

  const agent = agentWithoutMastrasMemory();
  await agent.generate("Hi", { requestContext: new RequestContext([[MASTRA_RESOURCE_ID_KEY, "hal"]]) });
  assert.match((await memory.forUser("hal").buildPrompt()).text, /Likes tea/);
});

test("the agent keeps its own tools", async () => {
  const model = scripted("Hello.");
  await agentWith(model, { tools: "memory" }).generate("Hi");
  assert.deepEqual(toolNames(model), ["pay", ...MEMORY_TOOLS]);
});

test("a run that resumes after an approval saves, and does not tick again", async () => {
  const chat = memory.forUser("ivy").forSession("approval");
  await chat.callTool({ name: "store_item", input: { content: "invoice" } });
  const agent = agentWith(scripted(SAVE, "Saved."));
  const options = { memory: { resource: "ivy", thread: "approval" }, requireToolApproval: true };
  const paused = await agent.generate("Hello", options);
  assert.doesNotMatch((await chat.buildPrompt()).text, /Likes tea/);
  await agent.approveToolCallGenerate({
    runId: paused.runId ?? "",
    toolCallId: paused.suspendPayload.toolCallId,
  });
  assert.match((await chat.buildPrompt()).text, /Likes tea/);
  assert.deepEqual(await ages(chat), [1]);
});
