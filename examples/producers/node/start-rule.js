// Starts a rule through Kafka and prints its outcome, with KafkaJS and avsc.

import { Buffer } from "node:buffer";
import console from "node:console";
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { argv, exit } from "node:process";
import { setTimeout } from "node:timers";
import avro from "avsc";
import kafkajs from "kafkajs";

/** @typedef {{ event_id: string, state: string, output: string }} Outcome */

const PATIENCE_SECONDS = 60;
const CRC_64_AVRO = 0xc15d213aa4d7a795n;

/**
 * avsc's own fingerprints are MD5 and SHA, and the encoding asks for this one.
 * @param {string} text
 * @returns {bigint}
 */
function crc64Avro(text) {
  let crc = CRC_64_AVRO;
  for (const byte of Buffer.from(text)) {
    crc ^= BigInt(byte);
    for (let bit = 0; bit < 8; bit++) {
      crc = (crc >> 1n) ^ (crc & 1n ? CRC_64_AVRO : 0n);
    }
  }
  return crc;
}

/** Avro's single-object encoding: C3 01, the schema's fingerprint, the record. */
class Codec {
  /** @param {string} path */
  constructor(path) {
    this.path = path;
    this.type = avro.Type.forSchema(JSON.parse(readFileSync(path, "utf8")));
    this.header = Buffer.concat([Buffer.of(0xc3, 0x01), Buffer.alloc(8)]);
    this.header.writeBigUInt64LE(crc64Avro(JSON.stringify(this.type.schema())), 2);
  }

  /**
   * @param {object} record
   * @returns {Buffer}
   */
  encode(record) {
    return Buffer.concat([this.header, this.type.toBuffer(record)]);
  }

  /**
   * @param {Buffer | null} value
   * @returns {unknown}
   */
  decode(value) {
    if (!value?.subarray(0, this.header.length).equals(this.header)) {
      throw new Error(`a record was written with another schema than ${this.path}`);
    }
    return this.type.fromBuffer(value.subarray(this.header.length));
  }
}

if (argv.length !== 8) {
  console.error("arguments: BROKERS NAMESPACE TENANT RULE EVENT_ID PAYLOAD");
  exit(1);
}
const [brokers, namespace, tenant, rule, eventId, payload] = argv.slice(2);
const triggers = new Codec("schemas/trigger.avsc");
const outcomes = new Codec("schemas/outcome.avsc");
const key = `${tenant}/${rule}`;
const trigger = triggers.encode({ tenant, rule, id: eventId, payload });

const kafka = new kafkajs.Kafka({ brokers: brokers.split(","), logLevel: kafkajs.logLevel.NOTHING });
const admin = kafka.admin();
// This partitioner is Java's, which picks the rule's own shard.
const producer = kafka.producer({
  createPartitioner: kafkajs.Partitioners.DefaultPartitioner,
  allowAutoTopicCreation: false,
});
// KafkaJS reads only as a member of a group, and a group of one gets every partition.
const consumer = kafka.consumer({ groupId: `start-rule-${randomUUID()}`, maxWaitTimeInMs: 200 });
const clients = [admin, producer, consumer];

/**
 * @param {string} topic
 * @param {kafkajs.PartitionOffset[]} offsets
 * @returns {Promise<Outcome>}
 */
async function awaitOutcome(topic, offsets) {
  await consumer.subscribe({ topic });
  return new Promise((resolve, reject) => {
    const giveUp = () => reject(new Error(`no outcome for ${eventId} within ${PATIENCE_SECONDS} s`));
    setTimeout(giveUp, PATIENCE_SECONDS * 1000).unref();
    consumer.on(consumer.events.CRASH, (crash) => reject(crash.payload.error));
    /** @type {kafkajs.EachMessageHandler} */
    const eachMessage = async ({ message }) => {
      if (message.key?.toString() === key) {
        const outcome = /** @type {Outcome} */ (outcomes.decode(message.value));
        if (outcome.event_id === eventId) resolve(outcome);
      }
    };
    consumer.run({ autoCommit: false, eachMessage }).catch(reject);
    for (const { partition, offset } of offsets) consumer.seek({ topic, partition, offset });
  });
}

try {
  await Promise.all(clients.map((client) => client.connect()));
  // Taken before the trigger is sent, so that a quick outcome is not passed over.
  const ends = await admin.fetchTopicOffsets(`${namespace}.outcomes`);
  await producer.send({ topic: `${namespace}.triggers`, messages: [{ key, value: trigger }] });
  const outcome = await awaitOutcome(`${namespace}.outcomes`, ends);
  console.log(outcome.state, outcome.output);
} finally {
  await Promise.all(clients.map((client) => client.disconnect()));
}
