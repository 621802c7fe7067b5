import assert from "node:assert";
import { readFileSync } from "node:fs";

const { instance } = await WebAssembly.instantiate(readFileSync(process.argv[2]));
const x = instance.exports.minimizer(1.5);
assert(Math.abs(x - 1.5) < 1e-8, `expected 1.5, found ${x}`);
console.log(`wasm32 finds the minimum at x = ${x}`);
