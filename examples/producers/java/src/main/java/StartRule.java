import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeoutException;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.generic.GenericRecordBuilder;
import org.apache.avro.message.BinaryMessageDecoder;
import org.apache.avro.message.BinaryMessageEncoder;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteBufferSerializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Starts a rule through Kafka and prints its outcome, with kafka-clients and Apache Avro. */
public final class StartRule {
  private static final Duration PATIENCE = Duration.ofSeconds(60);

  private StartRule() {}

  public static void main(String[] args)
      throws IOException, ExecutionException, InterruptedException, TimeoutException {
    if (args.length != 6) {
      System.err.println("arguments: BROKERS NAMESPACE TENANT RULE EVENT_ID PAYLOAD");
      System.exit(1);
    }
    String brokers = args[0], namespace = args[1], tenant = args[2], rule = args[3];
    String eventId = args[4], payload = args[5];
    Schema triggerSchema = new Schema.Parser().parse(new File("schemas/trigger.avsc"));
    Schema outcomeSchema = new Schema.Parser().parse(new File("schemas/outcome.avsc"));
    var triggers = new BinaryMessageEncoder<GenericRecord>(GenericData.get(), triggerSchema);
    var outcomes = new BinaryMessageDecoder<GenericRecord>(GenericData.get(), outcomeSchema);
    String key = tenant + "/" + rule;
    ByteBuffer trigger =
        triggers.encode(
            new GenericRecordBuilder(triggerSchema)
                .set("tenant", tenant)
                .set("rule", rule)
                .set("id", eventId)
                .set("payload", payload)
                .build());

    Map<String, Object> settings =
        Map.of("bootstrap.servers", brokers, "allow.auto.create.topics", false);
    try (var consumer =
            new KafkaConsumer<>(settings, new StringDeserializer(), new ByteArrayDeserializer());
        var producer =
            new KafkaProducer<>(settings, new StringSerializer(), new ByteBufferSerializer())) {
      followFromEnd(consumer, namespace + ".outcomes");
      producer.send(new ProducerRecord<>(namespace + ".triggers", key, trigger)).get();
      GenericRecord outcome = awaitOutcome(consumer, outcomes, key, eventId);
      System.out.println(outcome.get("state") + " " + outcome.get("output"));
    }
  }

  /** Fixes the offsets now. seekToEnd looks them up later, and could pass over a quick outcome. */
  private static void followFromEnd(Consumer<String, byte[]> consumer, String topic) {
    List<TopicPartition> partitions =
        consumer.partitionsFor(topic).stream()
            .map(info -> new TopicPartition(topic, info.partition()))
            .toList();
    if (partitions.isEmpty()) {
      throw new IllegalArgumentException("there is no topic " + topic);
    }
    consumer.assign(partitions);
    consumer.endOffsets(partitions).forEach(consumer::seek);
  }

  private static GenericRecord awaitOutcome(
      Consumer<String, byte[]> consumer,
      BinaryMessageDecoder<GenericRecord> decoder,
      String key,
      String eventId)
      throws IOException, TimeoutException {
    Instant deadline = Instant.now().plus(PATIENCE);
    while (Instant.now().isBefore(deadline)) {
      for (var record : consumer.poll(Duration.ofSeconds(1))) {
        if (key.equals(record.key())) {
          GenericRecord outcome = decoder.decode(record.value());
          if (eventId.equals(outcome.get("event_id").toString())) {
            return outcome;
          }
        }
      }
    }
    throw new TimeoutException(
        "no outcome for " + eventId + " within " + PATIENCE.toSeconds() + " s");
  }
}
