// tsc fails here if the code exports anything other than what the declarations promise.

import type * as declared from "wunderland-memory";
import type * as written from "../src/index.js";

type Fits<Given extends Wanted, Wanted> = Given;

export type EverythingDeclaredIsWritten = Fits<typeof written, typeof declared>;
export type EverythingWrittenIsDeclared = Fits<keyof typeof written, keyof typeof declared>;
