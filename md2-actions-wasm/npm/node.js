// Node cannot fetch a file, so here the module is ready at once, and `init` has nothing left to do.

import { readFileSync } from "node:fs";

import { initSync } from "./index.js";

initSync({ module: readFileSync(new URL("index_bg.wasm", import.meta.url)) });

export * from "./index.js";
export { default } from "./index.js";
