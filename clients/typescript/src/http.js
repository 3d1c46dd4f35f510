// Requests to the server's API, with the Python client's time-outs and retries.

import { fromCode, InvalidInput, Unavailable } from "./errors.js";

const MOST_TRIES = 4;
const PATIENCE_MS = 5_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const PAUSE_IN_TIMEOUTS = 6;
const NOT_CONNECTED = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"];

/** @typedef {{ status: number, body: unknown, retryAfter: number | undefined }} Answer */

export class Http {
  #url;
  #token;
  #timeoutMs;
  #pausesAfterTimeout;
  #pausedUntil = 0;

  /**
   * @param {unknown} url
   * @param {unknown} token
   * @param {number} timeoutMs
   * @param {boolean} pausesAfterTimeout so that a server that hangs does not slow down every message
   */
  constructor(url, token, timeoutMs, pausesAfterTimeout) {
    const address = typeof url === "string" && URL.canParse(url) ? new URL(url) : undefined;
    const base = address && address.origin + address.pathname;
    if (!base || base !== address.href || !/^https?:$/.test(address.protocol)) {
      throw new InvalidInput("url must be the server's address alone, such as http://127.0.0.1:8000.");
    }
    if (typeof token !== "string" || !/^[ -~]+$/.test(token.trim())) {
      throw new InvalidInput("token is missing or damaged. Copy one from the agent's Connect tab.");
    }
    if (typeof timeoutMs !== "number" || !(timeoutMs > 0 && timeoutMs <= LONGEST_TIMER_MS)) {
      throw new InvalidInput("timeoutMs must be a positive number of milliseconds, below 2 ** 31.");
    }
    this.#url = base.replace(/\/+$/, "");
    this.#token = token.trim();
    this.#timeoutMs = Math.ceil(timeoutMs);
    this.#pausesAfterTimeout = pausesAfterTimeout;
  }

  /**
   * Returns the server's JSON, or throws its error. Only a request that changes nothing is retried.
   * @param {string} path
   * @param {object} request
   * @param {string} request.expect a key that the answer has, if it comes from our server
   * @param {Record<string, string>} [request.query]
   * @param {string} [request.body] makes the request a POST
   * @param {boolean} [request.onlyReads]
   * @param {number[]} [request.statuses] those that count as an answer
   * @returns {Promise<unknown>}
   */
  async request(path, { expect, query, body, onlyReads = body === undefined, statuses = [200] }) {
    const address = `${this.#url}/api/v1/${path}?${new URLSearchParams(query)}`;
    const deadline = performance.now() + Math.min(this.#timeoutMs, PATIENCE_MS);
    let answer = await this.#send(address, body);
    for (let tries = 1; onlyReads && tries < MOST_TRIES; tries++) {
      if (answer.status !== 503 || answer.retryAfter === undefined) break;
      const waitMs = answer.retryAfter * 1000;
      if (performance.now() + waitMs >= deadline) break;
      await new Promise((resolve) => setTimeout(resolve, waitMs));
      answer = await this.#send(address, body);
    }

    const fields = isObject(answer.body) ? answer.body : {};
    if (expect in fields && statuses.includes(answer.status)) return fields;
    const { code, message } = isObject(fields.error) ? fields.error : {};
    if (typeof code === "string" && typeof message === "string") {
      throw fromCode(code, message, answer.retryAfter ?? 0);
    }
    throw new Unavailable(
      `${this.#url} answered ${answer.status}, but not as Wunderland Memory. Check the address.`,
    );
  }

  /**
   * @param {string} address
   * @param {string | undefined} body
   * @returns {Promise<Answer>}
   */
  async #send(address, body) {
    if (performance.now() < this.#pausedUntil) {
      const error = new Unavailable(`${this.#url} timed out a moment ago, so this request was not sent.`);
      error.wasSent = false;
      throw error;
    }
    const signal = AbortSignal.timeout(this.#timeoutMs);
    try {
      const response = await fetch(address, {
        method: body === undefined ? "GET" : "POST",
        headers: {
          Authorization: `Bearer ${this.#token}`,
          "Content-Type": "application/json",
          "User-Agent": "wunderland-memory",
        },
        body,
        redirect: "manual", // following one would send the user's message to another address
        signal,
      });
      const retryAfter = secondsToWait(response.headers.get("Retry-After") ?? "");
      return { status: response.status, body: parsed(await response.text()), retryAfter };
    } catch (cause) {
      if (signal.aborted && this.#pausesAfterTimeout) {
        this.#pausedUntil = performance.now() + PAUSE_IN_TIMEOUTS * this.#timeoutMs;
      }
      // fetch says only "fetch failed", and has the network's error as its cause.
      const network = isObject(cause) && isObject(cause.cause) ? cause.cause : {};
      const reason = signal.aborted
        ? `${this.#timeoutMs} ms passed`
        : network.message || network.code || cause;
      const error = new Unavailable(
        `${this.#url} did not answer: ${reason}. ` +
          "Check the address, and that `wunderland-memory serve` is running.",
        { cause },
      );
      error.wasSent = !NOT_CONNECTED.includes(String(network.code));
      throw error;
    }
  }
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
export function isObject(value) {
  return typeof value === "object" && value !== null;
}

/** @param {string} text */
function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/**
 * A Retry-After header has seconds or a date.
 * @param {string} header
 */
function secondsToWait(header) {
  if (/^\d+$/.test(header)) return Number(header);
  const date = header.endsWith("GMT") ? Date.parse(header) : Number.NaN;
  return Number.isNaN(date) ? undefined : Math.max(0, Math.ceil((date - Date.now()) / 1000));
}
