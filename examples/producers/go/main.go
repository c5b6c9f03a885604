// Starts a rule through Kafka and prints its outcome, with franz-go and goavro.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const patience = 60 * time.Second

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 6 {
		return errors.New("arguments: BROKERS NAMESPACE TENANT RULE EVENT_ID PAYLOAD")
	}
	brokers, namespace, tenant, rule, eventID, payload := args[0], args[1], args[2], args[3], args[4], args[5]
	triggers, err := loadCodec("schemas/trigger.avsc")
	if err != nil {
		return err
	}
	outcomes, err := loadCodec("schemas/outcome.avsc")
	if err != nil {
		return err
	}
	key := tenant + "/" + rule
	trigger, err := triggers.SingleFromNative(nil, map[string]any{
		"tenant": tenant, "rule": rule, "id": eventID, "payload": payload,
	})
	if err != nil {
		return err
	}

	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(brokers, ",")...))
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := followFromEnd(ctx, client, namespace+".outcomes"); err != nil {
		return err
	}
	record := &kgo.Record{Topic: namespace + ".triggers", Key: []byte(key), Value: trigger}
	if err := client.ProduceSync(ctx, record).FirstErr(); err != nil {
		return err
	}
	outcome, err := awaitOutcome(ctx, client, outcomes, key, eventID)
	if err != nil {
		return fmt.Errorf("no outcome for %s: %w", eventID, err)
	}
	fmt.Println(outcome["state"], outcome["output"])
	return nil
}

func loadCodec(path string) (*goavro.Codec, error) {
	schema, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return goavro.NewCodec(string(schema))
}

// followFromEnd fixes the offsets now. AtEnd is looked up later, and could pass over a quick outcome.
func followFromEnd(ctx context.Context, client *kgo.Client, topic string) error {
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	if err := errors.Join(err, ends.Error()); err != nil {
		return fmt.Errorf("%s: %w", topic, err)
	}
	client.AddConsumePartitions(ends.KOffsets())
	return nil
}

func awaitOutcome(ctx context.Context, client *kgo.Client, codec *goavro.Codec, key, eventID string) (map[string]any, error) {
	for {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, err
		}
		for _, record := range fetches.Records() {
			if string(record.Key) != key {
				continue
			}
			decoded, _, err := codec.NativeFromSingle(record.Value)
			if err != nil {
				return nil, err
			}
			if outcome := decoded.(map[string]any); outcome["event_id"] == eventID {
				return outcome, nil
			}
		}
	}
}
