// Loads a trace in Perfetto's trace processor, as built for its web interface, and prints each query's one string.
//
//   node query.js FOLDER_OF_ENGINE_BUNDLE TRACE QUERY...
//
// The field numbers are those of Perfetto's trace_processor.proto.
const fs = require("fs");
const [folder, trace, ...queries] = process.argv.slice(2);
const [APPEND, FINALIZE, QUERY] = [1, 2, 3];

const varint = (n) => (n < 128 ? [n] : [(n % 128) + 128, ...varint(Math.floor(n / 128))]);
const nested = (field, bytes) =>
  Buffer.concat([Buffer.from([...varint(field * 8 + 2), ...varint(bytes.length)]), bytes]);

// A message's length-delimited fields, by number.
function fields(bytes) {
  const found = {};
  let at = 0;
  const number = () => (bytes[at] < 128 ? bytes[at++] : bytes[at++] - 128 + 128 * number());
  while (at < bytes.length) {
    const tag = number(), value = number();
    if (tag % 8 === 2) found[tag >> 3] = bytes.subarray(at, (at += value));
  }
  return found;
}

function call(port, method, argument = Buffer.alloc(0)) {
  const pieces = [];
  port.postMessage = (piece) => pieces.push(piece);
  port.onmessage({ data: nested(1, Buffer.concat([Buffer.from([2 * 8, method]), argument])) });
  return fields(fields(Buffer.concat(pieces))[1]);
}

function requireNoError(text) {
  if (text?.length) throw new Error(text.toString());
}

// The bundle expects to be a web worker.
globalThis.self = globalThis;
globalThis.WorkerGlobalScope = globalThis.importScripts = class {};
globalThis.location = { href: "file:///" };
globalThis.XMLHttpRequest = class {
  open(method, name) { this.response = fs.readFileSync(`${folder}/${name}`); }
  send() {}
};
const node = process;
globalThis.process = undefined;
require("vm").runInThisContext(fs.readFileSync(`${folder}/engine_bundle.js`, "utf8"));
globalThis.process = node;

setTimeout(() => {
  const port = {};
  self.onmessage({ data: port });
  requireNoError(fields(call(port, APPEND, nested(101, fs.readFileSync(trace)))[201])[2]);
  call(port, FINALIZE);
  for (const query of queries) {
    const result = fields(call(port, QUERY, nested(103, nested(1, Buffer.from(query))))[203]);
    requireNoError(result[2]);
    console.log(fields(result[3])[5].toString().replace(/\0$/, ""));
  }
});
