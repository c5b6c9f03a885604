// Signs webhooks with their senders' own libraries.
//
//   node sign.js DELIVERIES   takes a JSON list of deliveries, and writes a list with the headers of each

import { createHmac } from "node:crypto";
import { argv, stdout } from "node:process";
import { sign } from "@octokit/webhooks-methods";
import { verifySlackRequest } from "@slack/bolt";
import { Webhook } from "standardwebhooks";
import Stripe from "stripe";

/** @typedef {{ scheme: string, secret: string, body: string, time: number }} Delivery `time` is in seconds. */

/** @type {Record<string, (delivery: Delivery) => Promise<Record<string, string>>>} */
const signers = {
  github: async ({ secret, body }) => ({ "x-hub-signature-256": await sign(secret, body) }),
  stripe: async ({ secret, body, time }) => ({
    "stripe-signature": Stripe.webhooks.generateTestHeaderString({ secret, payload: body, timestamp: time }),
  }),
  standard: async ({ secret, body, time }) => ({
    "webhook-id": `msg_${time}`,
    "webhook-timestamp": `${time}`,
    "webhook-signature": new Webhook(secret).sign(`msg_${time}`, new Date(time * 1000), body),
  }),
  // Bolt has no signer, so its verifier vouches for the signature, or throws.
  slack: async ({ secret, body, time }) => {
    const signature = `v0=${createHmac("sha256", secret).update(`v0:${time}:${body}`).digest("hex")}`;
    const headers = { "x-slack-signature": signature, "x-slack-request-timestamp": time };
    verifySlackRequest({ signingSecret: secret, body, headers, nowMilliseconds: time * 1000 });
    return { ...headers, "x-slack-request-timestamp": `${time}` };
  },
  // What the endpoint should answer to the challenge in `body`.
  challenge: async ({ secret, body }) => ({
    "webhook-challenge-response": new Webhook(secret).endpointVerificationResponse(body),
  }),
};

/** @type {Delivery[]} */
const deliveries = JSON.parse(argv[2]);
stdout.write(JSON.stringify(await Promise.all(deliveries.map((delivery) => signers[delivery.scheme](delivery)))));
