// How the client behaves towards a server that is busy, slow, gone or not ours.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { type TestContext, test } from "node:test";
import { inspect } from "node:util";
import { type ConnectOptions, connect, InvalidInput, RateLimited, Unavailable } from "wunderland-memory";

type Reply = (response: ServerResponse) => void;

function json(status: number, body: object, headers = {}): Reply {
  return (response) => response.writeHead(status, headers).end(JSON.stringify(body));
}

function refusal(status: number, code: string, retryAfter?: string) {
  const headers = retryAfter ? { "Retry-After": retryAfter } : {};
  return json(status, { success: false, error: { code, message: "Refused." } }, headers);
}

const PROMPT = json(200, { stable: "- base" });
const BUSY = refusal(503, "unavailable", "0");
const CONNECTED = [json(200, { items: [{ id: "ada" }] }), json(200, { all: { tools: [] } })];

/** A server that gives these replies in order. */
async function scripted(t: TestContext, replies: Reply[]) {
  const paths: string[] = [];
  const server = createServer((request, response) => {
    paths.push(request.url ?? "");
    response.setHeader("Connection", "close");
    (replies[paths.length - 1] ?? json(500, {}))(response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => server.close().closeAllConnections();
  t.after(stop);
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, paths, stop };
}

async function connected(t: TestContext, replies: Reply[], options: ConnectOptions = {}) {
  const server = await scripted(t, [...CONNECTED, ...replies]);
  const memory = await connect({ url: server.url, token: "wm_secret", ...options });
  return { ...server, memory, sent: () => server.paths.length - CONNECTED.length };
}

test("a read is tried again while the server is busy, four times in all", async (t) => {
  const { memory, sent } = await connected(t, [BUSY, BUSY, BUSY, PROMPT, BUSY, BUSY, BUSY, BUSY, PROMPT]);
  assert.equal((await memory.buildPrompt("Hi")).stable, "- base");
  await assert.rejects(memory.buildPrompt("Hi"), Unavailable);
  assert.equal(sent(), 8);
});

test("Retry-After may be a date", async (t) => {
  const { memory } = await connected(t, [refusal(503, "unavailable", new Date(0).toUTCString()), PROMPT]);
  assert.equal((await memory.buildPrompt()).stable, "- base");
});

for (const retryAfter of [undefined, "60", "soon"]) {
  test(`a read is not tried again when Retry-After is ${retryAfter}`, async (t) => {
    const { memory } = await connected(t, [refusal(503, "unavailable", retryAfter), PROMPT]);
    await assert.rejects(memory.buildPrompt(), Unavailable);
  });
}

test("a turn and a write are sent only once", async (t) => {
  const { memory, sent } = await connected(t, [BUSY, BUSY, BUSY, json(200, { success: true, output: {} })]);
  await assert.rejects(memory.beginTurn("Hi"), Unavailable);
  assert.equal((await memory.callTool({ name: "edit_working_memory" })).success, false);
  assert.equal(sent(), 2);
  assert.equal((await memory.callTool({ name: "read_working_memory" })).success, true);
});

test("a redirect is not followed", async (t) => {
  const { memory, sent } = await connected(t, [json(307, {}, { Location: "/elsewhere" }), PROMPT]);
  await assert.rejects(memory.beginTurn("Hi"), /Unavailable: .* answered 307, but not as Wunderland Memory/);
  assert.equal(sent(), 1);
});

test("another program's answer is not taken for ours", async (t) => {
  const { memory } = await connected(t, [(response) => response.end("<html>"), json(200, { ok: true })]);
  await assert.rejects(memory.beginTurn("Hi"), Unavailable);
  await assert.rejects(memory.callTool({ name: "buffer_status" }), Unavailable);
});

test("an error keeps the server's code, and how long to wait", async (t) => {
  const { memory } = await connected(t, [refusal(429, "rate_limited", "7"), refusal(409, "frozen")]);
  const limited = await memory.beginTurn("Hi").catch((error) => error);
  assert.ok(limited instanceof RateLimited);
  assert.equal(limited.retryAfterSeconds, 7);
  await assert.rejects(memory.beginTurn("Hi"), { name: "WunderlandError", code: "frozen" });
});

test("an answer that stalls times out, and then an optional connection pauses", async (t) => {
  const stall: Reply = (response) => response.write("{");
  const { memory, sent } = await connected(t, [stall, PROMPT], { optional: true, timeoutMs: 2_000 });
  await assert.rejects(memory.beginTurn("Hi"), { name: "Unavailable", wasSent: true });
  await assert.rejects(memory.forUser("ed").beginTurn("Hi"), { name: "Unavailable", wasSent: false });
  assert.equal(sent(), 1);

  const later = performance.now() + 12_000;
  t.mock.method(performance, "now", () => later);
  assert.equal((await memory.beginTurn("Hi")).stable, "- base");
});

test("a server that is gone is named, and the token is shown nowhere", async (t) => {
  const { memory, url, stop } = await connected(t, []);
  stop();
  const error = await memory.beginTurn("Hi").catch((thrown) => thrown);
  assert.ok(error instanceof Unavailable);
  assert.equal(error.wasSent, false);
  assert.ok(error.message.startsWith(`${url} did not answer: connect ECONNREFUSED`));
  assert.doesNotMatch(inspect([error, memory], { depth: null }), /wm_secret/);
});

test("an optional connection starts without its server, and finds the agent later", async (t) => {
  const { url } = await scripted(t, [json(502, {}), ...CONNECTED, PROMPT]);
  const warnings: string[] = [];
  const memory = await connect({
    url,
    token: "t",
    optional: true,
    logger: { warn: (m) => warnings.push(m) },
  });
  assert.match(warnings.join(), /without the memory/);
  assert.equal((await memory.beginTurn("Hi")).stable, "- base");
});

test("a token for several agents is refused", async (t) => {
  const { url } = await scripted(t, [json(200, { items: [{ id: "ada" }, { id: "bob" }] })]);
  await assert.rejects(connect({ url, token: "t" }), /NotFound: The token must reach exactly one agent/);
});

test("a mistake in the options is refused before anything is sent", async (t) => {
  const { url, paths } = await scripted(t, []);
  const mistakes: object[] = [
    { userId: "ed" },
    { user: undefined },
    { user: 7 },
    { user: "\ud800" },
    { session: null },
    { session: " " },
    { url: undefined },
    { url: url.replace("http", "ftp") },
    { url: `${url}/?agent=ada` },
    { token: undefined },
    { token: "two\nlines" },
    { timeoutMs: 0 },
    { timeoutMs: Number.POSITIVE_INFINITY },
  ];
  for (const mistake of mistakes) {
    await assert.rejects(connect({ url, token: "t", ...mistake }), InvalidInput, inspect(mistake));
  }
  assert.deepEqual(paths, []);
});
