// What is particular to the AI SDK. The scenarios that all adapters share are in tests/adapters.

import assert from "node:assert/strict";
import { test } from "node:test";
import { generateText, isStepCount, type ModelMessage, ToolLoopAgent, tool } from "ai";
import { InvalidInput } from "wunderland-memory";
import { withMemory } from "wunderland-memory/ai";
import { z } from "zod";
import { ages, lastRequest, MEMORY_TOOLS, memory, scripted, toolNames } from "./support.ts";

const pay = tool({ inputSchema: z.object({}), execute: async () => "paid" });

test("calls that name no session share no buffer, also in one agent", async () => {
  const model = scripted([["store_item", { content: "card 4242" }]], "Noted.", "Hello.");
  const agent = new ToolLoopAgent({ model, prepareCall: (call) => withMemory(call, memory) });
  await agent.generate({ prompt: "Hold this" });
  assert.match(lastRequest(model), /Active Context\\n- card 4242/);
  await agent.generate({ prompt: "Hi" });
  assert.doesNotMatch(lastRequest(model), /4242/);
});

test("settings cannot be used for a second message", async () => {
  const agent = new ToolLoopAgent(await withMemory({ model: scripted("One.", "Two.") }, memory));
  await agent.generate({ prompt: "Hi" });
  await assert.rejects(agent.generate({ prompt: "Hi" }), /InvalidInput: These settings were already used/);
});

test("a user that the program failed to find does not get the agent's own memory", async () => {
  await assert.rejects(withMemory({ model: scripted() }, memory, { user: undefined }), InvalidInput);
  await assert.rejects(withMemory({ model: scripted() }, memory, { userId: "ed" } as object), InvalidInput);
});

test("a user or a session among the SDK's settings is refused, because the SDK would ignore it", async () => {
  for (const misplaced of [{ user: "ed" }, { session: "chat-1" }] as object[]) {
    await assert.rejects(withMemory({ model: scripted(), ...misplaced }, memory), /in the third argument/);
  }
});

test("activeTools chooses among the program's own tools, and an empty list turns off all tools", async () => {
  const model = scripted("One.", "Two.");
  const settings = { model, prompt: "Hi", tools: { pay, refund: pay } };
  await generateText(await withMemory({ ...settings, activeTools: ["pay"] }, memory, { tools: "memory" }));
  assert.deepEqual(toolNames(model), ["pay", ...MEMORY_TOOLS]);
  await generateText(await withMemory({ ...settings, activeTools: [] }, memory));
  assert.deepEqual(toolNames(model) ?? [], []);
});

test("the program's own tools, steps and stop condition still hold", async () => {
  const other = scripted([["pay", {}]]);
  const settings = { model: scripted(), prompt: "Pay", tools: { pay }, stopWhen: isStepCount(1) };
  const result = await generateText(
    await withMemory({ ...settings, prepareStep: () => ({ model: other }) }, memory, { tools: "memory" }),
  );
  assert.equal(result.staticToolResults[0]?.output satisfies string | undefined, "paid");
  assert.deepEqual(toolNames(other), ["pay", ...MEMORY_TOOLS]);
  assert.match(lastRequest(other), /- base/);
});

test("a run that resumes after an approval does not tick again", async () => {
  const chat = memory.forSession("approval");
  const model = scripted([["edit_working_memory", { append: "- Pays by card" }]], "Saved.");
  const messages: ModelMessage[] = [{ role: "user", content: "Hello" }];
  const settings = { model, messages, toolApproval: () => "user-approval" as const };

  const paused = await generateText(await withMemory(settings, chat, { user: "al" }));
  await chat.forUser("al").callTool({ name: "store_item", input: { content: "invoice" } });
  const approvalId = paused.content.find((part) => part.type === "tool-approval-request")?.approvalId ?? "";
  messages.push(...paused.responseMessages, {
    role: "tool",
    content: [{ type: "tool-approval-response", approvalId, approved: true }],
  });
  await generateText(await withMemory(settings, chat, { user: "al" }));

  assert.match((await chat.forUser("al").buildPrompt()).text, /Pays by card/);
  assert.deepEqual(await ages(chat.forUser("al")), [0]);
});

test("an update cannot remove what a call beside it has just read", async () => {
  const bo = memory.forUser("bo");
  await bo.callTool({ name: "edit_working_memory", input: { append: "- Likes tea" } });
  const model = scripted(
    [
      ["read_working_memory", {}],
      ["update_working_memory", { content: "- Likes cake\n" }],
    ],
    "Done.",
  );
  await generateText(await withMemory({ model, prompt: "Hi" }, bo));
  assert.match(lastRequest(model), /sent together with another call/);
  assert.match((await bo.buildPrompt()).text, /Likes tea/);
});
