// What a draft started from. A base is plain data that never changes, so undo and sessionStorage can keep it.
//
//   text       null if it is unknown
//   version    that text's version. If `sent` is true, it is the latest version that the draft has seen
//   sent       whether the text was sent in an earlier save. If that was merged or became a proposal, no version has it
//   draftId    set by the first attempt to save. The server accepts one attempt for each id
//   attempts   the text of each attempt, by its id

import { newId } from "./ids.js";

// Returns the base with an attempt to save `text` noted in it, and that attempt's id.
export function withAttempt(base, text) {
  const attempts = base.attempts ?? {};
  const id = Object.keys(attempts).find((each) => attempts[each] === text) ?? newId();
  return [{ ...base, draftId: base.draftId ?? newId(), attempts: { ...attempts, [id]: text } }, id];
}

// What has been typed since an accepted attempt is a new draft, based on the text that was sent.
// An unknown attempt comes from a duplicated tab, whose save is merged like anybody else's.
export function afterAccepted({ version, text, sent, attempts }, id) {
  return id in attempts ? { version, text: attempts[id], sent: true } : { version, text, sent };
}
