// The published Wunderland has no createWunderland, so a stand-in plays its sessions here.

import assert from "node:assert/strict";
import { test } from "node:test";
import { forWunderland } from "wunderland-memory/wunderland";
import { ages, type Call, memory } from "./support.ts";

const { tools, sendText } = await forWunderland({ ...memory, logger: { warn() {} } });

/** For each message, it runs the next list of calls, and returns their answers. */
function session(id: string, script: Call[][] = [], defaultUser = "local-user") {
  const history: { role: string; content: string }[] = [];
  return {
    id,
    messages: () => history,
    async sendText(content: string, options?: { userId?: string }) {
      history.push({ role: "user", content });
      const context = { userContext: { userId: options?.userId ?? defaultUser } };
      const answers = [];
      for (const [name, input] of script.shift() ?? []) {
        answers.push(await tools.find((tool) => tool.name === name)?.execute(input, context));
      }
      return answers;
    },
  };
}

function saving(fact: string): Call[] {
  return [
    ["store_item", { content: `about ${fact}` }],
    ["edit_working_memory", { append: `- Likes ${fact}` }],
  ];
}

test("two users at once stay apart, and each message ticks once", async () => {
  const ed = session("c1", [saving("tea")]);
  const flo = session("c2", [saving("cake")]);
  await Promise.all([sendText(ed, "Hi", { userId: "ed" }), sendText(flo, "Hi", { userId: "flo" })]);
  await sendText(ed, "Again", { userId: "ed" });
  assert.match(ed.messages()[1]?.content ?? "", /Likes tea.*Active Context\n- about tea.*\n\nAgain$/s);
  assert.doesNotMatch(JSON.stringify(ed.messages()), /cake/);
  assert.deepEqual(await ages(memory.forUser("ed").forSession("c1")), [1]);
});

test("a memory that has not changed is not sent again", async () => {
  const chat = session("c3");
  await sendText(chat, "One");
  await sendText(chat, "Two");
  assert.match(chat.messages()[0]?.content ?? "", /- base/);
  assert.equal(chat.messages()[1]?.content, "Two");
});

test("a tool writes nothing when it is not known whose memory it is", async () => {
  const [, bypassed] = await session("c4", [saving("jam")]).sendText("Hi", { userId: "gus" });
  const [, unnamed] = await sendText(session("c5", [saving("jam")], "gus"), "Hi");
  assert.match(bypassed?.error ?? "", /not known whose memory/);
  assert.match(unnamed?.error ?? "", /not known whose memory/);
  assert.doesNotMatch((await memory.buildPrompt()).text, /jam/);
});

test("a user that the program failed to find does not get the agent's own memory", async () => {
  await assert.rejects(sendText(session("c7"), "Hi", { userId: undefined }), /name must be a string/);
});

test("a refusal has Wunderland's shape", async () => {
  const [refused] = await sendText(session("c6", [[["edit_working_memory", {}]]]), "Hi");
  assert.equal(typeof refused?.error, "string");
  assert.deepEqual(refused?.details, { code: "invalid_input" });
});
