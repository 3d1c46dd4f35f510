// tsc checks that the AI SDK still infers its types through withMemory. This file is never run.

import { generateText, streamText, ToolLoopAgent, tool } from "ai";
import { connect } from "wunderland-memory";
import { withMemory } from "wunderland-memory/ai";
import { z } from "zod";

const memory = await connect();
const pay = tool({ inputSchema: z.object({ a: z.number() }), execute: async () => "paid" });
await generateText(
  await withMemory({ model: "openai/gpt-5", messages: [{ role: "user", content: "hi" }] }, memory),
);
streamText(
  await withMemory(
    {
      model: "openai/gpt-5",
      prompt: "x",
      tools: { pay },
      activeTools: ["pay"],
      onEnd: ({ text }) => console.log(text),
    },
    memory,
  ),
);
new ToolLoopAgent({
  model: "openai/gpt-5",
  tools: { pay },
  callOptionsSchema: z.object({ user: z.string() }),
  prepareCall: (call) => withMemory(call, memory, { user: call.options.user }),
});

const kept = await withMemory({ model: "openai/gpt-5", messages: [{ role: "user", content: "hi" }] }, memory);
streamText(kept);
// @ts-expect-error: the user belongs in the third argument
await withMemory({ model: "openai/gpt-5", prompt: "x", userId: "ed" }, memory);
