# Three nodes on one machine: docker compose up --build
# Clients on the host use localhost:9092, and those on this network weir-1:19092.
# Nobody logs in, so the port between nodes, 9101, needs no secret. Never publish it.
# To lock the cluster, add WEIR_USER and WEIR_CLUSTER_SECRET, map the listeners to SASL, and drop WEIR_HTTP_ANONYMOUS.
name: weir

x-node: &node
  build: .
  restart: unless-stopped
  mem_limit: 512m
  stop_grace_period: 30s

x-environment: &environment
  WEIR_PEERS: 1@weir-1:9101,2@weir-2:9101,3@weir-3:9101
  KAFKA_LISTENERS: HOST://0.0.0.0:9092,NETWORK://0.0.0.0:19092
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,NETWORK:PLAINTEXT
  WEIR_BOOTSTRAP_SERVER: localhost:19092 # for: docker compose exec weir-1 weir topics --list
  WEIR_HTTP_ANONYMOUS: "true" # requests through a port mapping do not come from loopback

services:
  weir-1:
    <<: *node
    environment:
      <<: *environment
      WEIR_NODE_ID: "1"
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:9092,NETWORK://weir-1:19092
    ports: ["127.0.0.1:9092:9092", "127.0.0.1:9192:9192"]
    volumes: ["data-1:/var/lib/weir"]
  weir-2:
    <<: *node
    environment:
      <<: *environment
      WEIR_NODE_ID: "2"
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:9093,NETWORK://weir-2:19092
    ports: ["127.0.0.1:9093:9092", "127.0.0.1:9193:9192"]
    volumes: ["data-2:/var/lib/weir"]
  weir-3:
    <<: *node
    environment:
      <<: *environment
      WEIR_NODE_ID: "3"
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:9094,NETWORK://weir-3:19092
    ports: ["127.0.0.1:9094:9092", "127.0.0.1:9194:9192"]
    volumes: ["data-3:/var/lib/weir"]

volumes:
  data-1:
  data-2:
  data-3:
