import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { connect, InvalidInput, Unauthorized } from "wunderland-memory";
import { ages, MEMORY_TOOLS, memory, server } from "./support.ts";

test("a turn ticks the buffer, and a prompt does not", async () => {
  const chat = memory.forSession("ticks");
  await chat.callTool({ name: "store_item", input: { content: "brewing" } });
  const prompt = await chat.beginTurn("Hello");
  await chat.buildPrompt("Hello");
  assert.equal(prompt.stable, "## Persistent Memory\n- base\n");
  assert.equal(prompt.recalled, "## Active Context\n- brewing\n");
  assert.deepEqual(await ages(chat), [1]);
  assert.deepEqual(await ages(memory), []);
});

test("a user's tools write to that user's memory alone", async () => {
  const user = "zoë & co/?user=bob";
  const edit = memory.forUser(user).tools.find(({ name }) => name === "edit_working_memory");
  await edit?.execute({ append: "- Likes tea" });
  assert.match((await (await connect({ ...server, user })).buildPrompt()).text, /Likes tea/);
  assert.doesNotMatch((await memory.forUser("bob").buildPrompt()).text, /Likes tea/);
  assert.doesNotMatch((await memory.buildPrompt()).text, /Likes tea/);
});

test("earlier messages give a new session its subject", async () => {
  const ann = memory.forUser("ann");
  const filler = Array.from({ length: 300 }, (_, number) => `- Shelf ${number} holds box ${number * 7}`);
  const lines = filler.toSpliced(150, 0, "- The parrot is called Kiwi");
  await ann.callTool({ name: "edit_working_memory", input: { append: lines.join("\n") } });
  const told = await ann.forSession("a").beginTurn("And its name?", { earlier: ["I have a parrot"] });
  assert.match(told.recalled, /Kiwi/);
  assert.doesNotMatch((await ann.forSession("b").beginTurn("And its name?")).text, /Kiwi/);
});

test("a turn does not fail on a huge or broken message", async () => {
  const prompt = await memory.beginTurn(`\0${"🙂".repeat(4_000_000)}`, { earlier: ["\ud800"] });
  assert.match(prompt.text, /base/);
});

test("a refused call is an answer", async () => {
  for (const call of [
    { name: "edit_working_memory" },
    { name: "nothing" },
    { name: "store_item", input: 1n },
  ]) {
    const answer = await memory.callTool(call);
    assert.ok(!answer.success);
    assert.equal(answer.error.code, "invalid_input");
  }
});

test("the server's refusals have their types, also on an optional connection", async () => {
  await assert.rejects(connect({ ...server, token: "wm_wrong", optional: true }), Unauthorized);
  await assert.rejects(connect({ ...server, session: "x".repeat(101) }), InvalidInput);
  await assert.rejects(memory.buildPrompt("Hi", { budget: -1 }), InvalidInput);
});

test("a group has its own tools and instructions, and no model can tick", async () => {
  const { tools, instructions } = await memory.toolset("memory");
  assert.deepEqual(
    tools.map(({ name }) => name),
    MEMORY_TOOLS,
  );
  assert.match(instructions, /edit_working_memory/);
  assert.doesNotMatch(instructions, /store_item/);
  assert.doesNotMatch(JSON.stringify(await memory.toolset()), /tick_buffer/);
});

test("the token may be in a file, and goes only to the server that the environment names", async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "wunderland-"));
  t.after(() => {
    rmSync(folder, { recursive: true });
    delete process.env.WUNDERLAND_TOKEN_FILE;
    process.env.WUNDERLAND_TOKEN = server.token;
  });
  await assert.rejects(connect({ url: server.url }), /token is missing/);

  const file = join(folder, "token");
  process.env.WUNDERLAND_TOKEN_FILE = file;
  await assert.rejects(connect(), /are both set/);
  delete process.env.WUNDERLAND_TOKEN;
  await assert.rejects(connect(), /names no readable file \(ENOENT\)/);
  writeFileSync(file, `token: ${server.token}`);
  await assert.rejects(connect(), /must hold a token by itself/);
  writeFileSync(file, `${server.token}\n`);
  assert.match((await (await connect()).buildPrompt()).text, /- base/);
});
