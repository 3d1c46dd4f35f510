// The errors have the same names and codes as the Python client's.

export class WunderlandError extends Error {
  name = "WunderlandError";
  code = "error";
}

export class InvalidInput extends WunderlandError {
  name = "InvalidInput";
  code = "invalid_input";
}

export class LimitExceeded extends InvalidInput {
  name = "LimitExceeded";
  code = "limit_exceeded";
}

export class NotFound extends WunderlandError {
  name = "NotFound";
  code = "not_found";
}

export class Unauthorized extends WunderlandError {
  name = "Unauthorized";
  code = "unauthorized";
}

export class Forbidden extends WunderlandError {
  name = "Forbidden";
  code = "forbidden";
}

export class RateLimited extends WunderlandError {
  name = "RateLimited";
  code = "rate_limited";
  retryAfterSeconds = 0;
}

export class Unavailable extends WunderlandError {
  name = "Unavailable";
  code = "unavailable";
  wasSent = true;
}

const BY_CODE = new Map(
  [InvalidInput, LimitExceeded, NotFound, Unauthorized, Forbidden, RateLimited, Unavailable].map((Kind) => [
    new Kind().code,
    Kind,
  ]),
);

/**
 * Rebuilds an error that the server sent.
 * @param {string} code
 * @param {string} message
 * @param {number} retryAfterSeconds
 */
export function fromCode(code, message, retryAfterSeconds) {
  const error = new (BY_CODE.get(code) ?? WunderlandError)(message);
  error.code = code;
  if (error instanceof RateLimited) error.retryAfterSeconds = retryAfterSeconds;
  return error;
}
