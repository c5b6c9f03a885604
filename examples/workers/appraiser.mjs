// A worker that answers later, by callback. Usage: node appraiser.mjs [PORT]

import console from "node:console";
import { createServer } from "node:http";
import { argv } from "node:process";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

/** @typedef {{ square_metres: number, callback: string }} Job */
/** @typedef {{ output?: { value: number }, error?: { message: string, retry: boolean } }} Report */

const SECONDS_OF_WORK = 5;
const PRICE_PER_SQUARE_METRE = 3000;
const ATTEMPTS_TO_REPORT = 60;

/**
 * Every attempt at a step brings the same callback URL, so it tells a repeat from a new job.
 * @type {Set<string>}
 */
const running = new Set();

/**
 * @param {string} url
 * @param {Report} body
 * @returns {Promise<boolean>} whether the step still wanted it
 */
async function report(url, body) {
  const request = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  for (let attempt = 0; attempt < ATTEMPTS_TO_REPORT; attempt++) {
    const reply = await fetch(url, request).catch(() => undefined);
    await reply?.body?.cancel();
    if (reply && reply.status < 500) return reply.ok;
    await sleep(1000);
  }
  return false;
}

/**
 * @param {Job} job
 * @returns {Promise<boolean>} whether the answer was taken
 */
async function appraise({ square_metres, callback }) {
  if (!(square_metres > 0)) {
    return report(callback, { error: { message: "square_metres must be a number above 0", retry: false } });
  }
  for (let second = 0; second < SECONDS_OF_WORK; second++) {
    await sleep(1000);
    if (!(await report(callback, {}))) return false;
  }
  return report(callback, { output: { value: square_metres * PRICE_PER_SQUARE_METRE } });
}

const server = createServer(async (request, response) => {
  const job = /** @type {Job | null} */ (await json(request).catch(() => null));
  if (typeof job?.callback !== "string") {
    response.writeHead(400).end("expected JSON with a callback URL");
    return;
  }
  response.writeHead(202).end();
  if (running.has(job.callback)) return;
  running.add(job.callback);
  const wasTaken = await appraise(job);
  running.delete(job.callback);
  console.log(wasTaken ? "answered" : "dropped a job that is no longer wanted");
});

server.listen(Number(argv[2] ?? 8102), "127.0.0.1", () => {
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.log(`listening on http://127.0.0.1:${port}`);
});
