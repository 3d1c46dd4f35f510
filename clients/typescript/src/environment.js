// The server that the environment names, by the same variables as for the Python client and the commands.

import { InvalidInput } from "./errors.js";

export function configured() {
  const [url, token, file] = ["WUNDERLAND_URL", "WUNDERLAND_TOKEN", "WUNDERLAND_TOKEN_FILE"].map((name) =>
    globalThis.process?.env[name]?.trim(),
  );
  if (token && file) {
    throw new InvalidInput("WUNDERLAND_TOKEN and WUNDERLAND_TOKEN_FILE are both set. Unset one of them.");
  }
  if (!url || !(token || file)) {
    throw new InvalidInput(
      "connect needs a server's address and a token. Pass url and token, or set WUNDERLAND_URL and " +
        "WUNDERLAND_TOKEN. The agent's Connect tab has them.",
    );
  }
  return { url, token: file ? tokenIn(file) : token };
}

/**
 * No message repeats the variable or the file's text, because either may be a secret.
 * @param {string} file
 */
function tokenIn(file) {
  // These are not imported, so that the package can be bundled for a runtime that has no files.
  const { readFileSync } = process.getBuiltinModule("node:fs");
  const { homedir } = process.getBuiltinModule("node:os");
  let text;
  try {
    text = readFileSync(file.replace(/^~(?=[/\\])/, homedir), "utf8").trim();
  } catch (error) {
    const { code } = /** @type {NodeJS.ErrnoException} */ (error);
    throw new InvalidInput(
      `WUNDERLAND_TOKEN_FILE names no readable file (${code}). Set it to a token file's path.`,
    );
  }
  if (!/^[!-~]{1,1024}$/.test(text)) {
    throw new InvalidInput("The file in WUNDERLAND_TOKEN_FILE must hold a token by itself, in UTF-8.");
  }
  return text;
}
