# Kafka and ScyllaDB for development, on the ports that scripts/servers uses. See docs/development.md.
services:
  kafka:
    image: apache/kafka:4.4.0
    ports:
      - 127.0.0.1:19092:19092
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:19093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: PLAINTEXT://:19092,CONTROLLER://localhost:19093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://127.0.0.1:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server 127.0.0.1:19092 --list
      interval: 5s
      retries: 30

  scylla:
    # Earlier versions refuse conditional inserts in a keyspace with tablets, which is their default.
    image: scylladb/scylla:2025.4
    # The driver connects to the address and port that the node announces, so they have to be right on the host.
    command: --smp 1 --memory 1G --overprovisioned 1 --broadcast-rpc-address 127.0.0.1 --native-transport-port 19042
    ports:
      - 127.0.0.1:19042:19042
    healthcheck:
      test: cqlsh $$(hostname -i) 19042 -e 'SELECT key FROM system.local'
      interval: 5s
      retries: 30
