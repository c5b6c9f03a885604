// Converts between JSON and Avro's single-object encoding with `avsc`, which shares no code with Stepmill.
//
//   node avro.js encode SCHEMA   reads a JSON record per line, writes a line of base64 for each
//   node avro.js decode SCHEMA   the reverse
//
// `encodeBare` and `decodeBare` do the same without the marker and the fingerprint.

import { readFileSync } from "node:fs";
import { argv, stdin, stdout } from "node:process";
import { createInterface } from "node:readline";
import { Buffer } from "node:buffer";
import avro from "avsc";

const CRC_64_AVRO = 0xc15d213aa4d7a795n;

/**
 * The marker and the schema's fingerprint. `avsc` has no CRC-64-AVRO of its own.
 * @param {avro.Type} type
 * @returns {Buffer}
 */
function headerOf(type) {
  let fingerprint = CRC_64_AVRO;
  for (const byte of Buffer.from(JSON.stringify(type.schema()))) {
    fingerprint ^= BigInt(byte);
    for (let bit = 0; bit < 8; bit++) {
      fingerprint = (fingerprint >> 1n) ^ (fingerprint & 1n ? CRC_64_AVRO : 0n);
    }
  }
  const header = Buffer.alloc(10, Buffer.of(0xc3, 0x01));
  header.writeBigUInt64LE(fingerprint, 2);
  return header;
}

const [direction, schemaPath] = argv.slice(2);
const type = avro.Type.forSchema(JSON.parse(readFileSync(schemaPath, "utf8")));
const header = headerOf(type);

/** @type {Record<string, (line: string) => string>} */
const converters = {
  encode: (line) => Buffer.concat([header, type.toBuffer(JSON.parse(line))]).toString("base64"),
  encodeBare: (line) => type.toBuffer(JSON.parse(line)).toString("base64"),
  decodeBare: (line) => JSON.stringify(type.fromBuffer(Buffer.from(line, "base64"))),
  decode: (line) => {
    const bytes = Buffer.from(line, "base64");
    if (!bytes.subarray(0, header.length).equals(header)) {
      throw new Error(`a record does not bear the fingerprint of ${schemaPath}`);
    }
    return JSON.stringify(type.fromBuffer(bytes.subarray(header.length)));
  },
};

for await (const line of createInterface({ input: stdin })) {
  stdout.write(`${converters[direction](line)}\n`);
}
