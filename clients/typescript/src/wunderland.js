// For Wunderland's library.

import { AsyncLocalStorage } from "node:async_hooks";
import { checkedName } from "./checks.js";
import { checkAdapter, Run } from "./run.js";

export { connect } from "./index.js";

const MEMORY_START = "<memory>\nThis replaces any earlier <memory>. The user did not write it.\n\n";
const NO_USER = "local-user"; // what Wunderland calls the user when the program names none

/** @type {typeof import("../types/wunderland.js").forWunderland} */
export async function forWunderland(memory, options = {}) {
  checkAdapter(memory, options);
  const { tools } = await memory.toolset(options.tools);
  /** @type {AsyncLocalStorage<Run>} An app's sessions share its tools, so each call must find its own run. */
  const current = new AsyncLocalStorage();

  return {
    tools: tools.map(({ name, description, inputSchema }) => ({
      id: name,
      name,
      displayName: name.replaceAll("_", " "),
      description,
      inputSchema,
      category: "productivity",
      async execute(input, context) {
        const run = current.getStore();
        if (!run || (run.user === undefined && (context?.userContext?.userId ?? NO_USER) !== NO_USER)) {
          const error =
            "Nothing was done, because it is not known whose memory this is. " +
            "The program must send each message with forWunderland's sendText, and give it any userId.";
          memory.logger.warn(error);
          return { success: false, error };
        }
        const answer = await run.callTool(name, input);
        if (answer.success) return answer;
        const { message, ...details } = answer.error; // a conflict has the current text among them
        return { success: false, error: message, details };
      },
    })),

    async sendText(session, text, sendOptions) {
      // A userId that is there but undefined is a lookup that failed. It must not get the agent's own memory.
      if (sendOptions && "userId" in sendOptions) checkedName("user", sendOptions.userId);
      const run = await Run.start(memory, options, { user: sendOptions?.userId, conversation: session.id });
      const { instructions, recalled } = await run.request([text], false);
      // The history keeps what is sent, so the stable part is sent only when it has changed.
      const stable = `${MEMORY_START}${instructions}</memory>`;
      const sent = session
        .messages()
        .findLast((each) => each.role === "user" && each.content.startsWith(MEMORY_START));
      const parts = [sent?.content.startsWith(stable) ? "" : stable, recalled, text];
      return current.run(run, () => session.sendText(parts.filter(Boolean).join("\n\n"), sendOptions));
    },
  };
}
