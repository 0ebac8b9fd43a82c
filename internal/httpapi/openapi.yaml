openapi: 3.1.0
info:
  title: Weir
  version: "1"
  license: {name: Apache-2.0, identifier: Apache-2.0}
  description: |
    What the console shows, the delivery audit, and faults. Any node answers for the whole cluster.

    Each call is served by Kafka requests that are made as the HTTP user, so ACLs apply. A list leaves out what the user may not
    describe. An answer with `problems` is partial if that list is not empty, and a figure that could not be had is null.

    An unknown parameter or field is refused. Answers may gain fields.
servers:
  - url: http://127.0.0.1:9192/api/v1
security: [{}, {password: []}, {certificate: []}]

paths:
  /cluster:
    get:
      operationId: getCluster
      summary: The nodes, and the sum of what they hold
      responses:
        "200": {description: The cluster, content: {application/json: {schema: {$ref: "#/components/schemas/Cluster"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /nodes/{node}/configs:
    get:
      operationId: getNodeConfigs
      summary: A node's settings
      parameters:
        - {name: node, in: path, required: true, schema: {type: integer, format: int32, minimum: 0}}
      responses:
        "200": {description: The settings, content: {application/json: {schema: {$ref: "#/components/schemas/ConfigList"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /topics:
    get:
      operationId: listTopics
      summary: A page of topics, by name
      parameters:
        - $ref: "#/components/parameters/search"
        - {name: internal, in: query, description: Whether to list the internal topics too, schema: {type: boolean, default: false}}
        - $ref: "#/components/parameters/skip"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {description: The topics, content: {application/json: {schema: {$ref: "#/components/schemas/TopicList"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /topics/{topic}:
    get:
      operationId: getTopic
      summary: A topic, with a page of its partitions
      parameters:
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/skip"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {description: The topic, content: {application/json: {schema: {$ref: "#/components/schemas/Topic"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /topics/{topic}/configs:
    get:
      operationId: getTopicConfigs
      summary: A topic's settings
      parameters:
        - $ref: "#/components/parameters/topic"
      responses:
        "200": {description: The settings, content: {application/json: {schema: {$ref: "#/components/schemas/ConfigList"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /topics/{topic}/records:
    get:
      operationId: getLatestRecords
      summary: A topic's newest records
      description: The last records of the 50 partitions with the newest timestamps, merged by timestamp. They share one budget for reading.
      parameters:
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/filter"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {description: The records, content: {application/json: {schema: {$ref: "#/components/schemas/LatestRecords"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    post:
      operationId: writeRecord
      summary: Write a record
      description: It is written once, with `acks=all` and the broker's time. The topic must exist. After a 503 it may or may not be in the log.
      parameters:
        - $ref: "#/components/parameters/topic"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/NewRecord"}}}}
      responses:
        "200": {description: Where it was written, content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /topics/{topic}/trace:
    get:
      operationId: trace
      summary: What happened to the record at an offset, or to the latest records with a key
      description: |
        Give either `key`, or `partition` and `offset`. It needs Read on the topic. docs/trace.md says what a trace tells.

        One call searches for a key for about a second. While `search.cursor` is not null, repeat the call with that cursor.
        Each answer has the latest records of the whole search so far. To stop, do not call again.
      parameters:
        - $ref: "#/components/parameters/topic"
        - {name: key, in: query, description: "The whole key, at most 8,192 bytes. Percent-encoding gives any byte", schema: {type: string}}
        - {name: limit, in: query, description: How many of the latest records with the key to trace, schema: {type: integer, minimum: 1, maximum: 100, default: 10}}
        - {name: cursor, in: query, description: From the previous answer of this search, schema: {type: string}}
        - {name: partition, in: query, schema: {type: integer, format: int32, minimum: 0}}
        - {name: offset, in: query, schema: {$ref: "#/components/schemas/Offset"}}
      responses:
        "200": {description: The trace, content: {application/json: {schema: {$ref: "#/components/schemas/Trace"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /topics/{topic}/partitions/{partition}/records:
    get:
      operationId: getRecords
      summary: A page of a partition's records and markers
      description: |
        Give at most one of `offset`, `time` and `before`; with none, the page is the last. A place outside the log means its nearer end.
        To go on, give `next_offset` as `offset`, or `from_offset` as `before`.
      parameters:
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/partition"
        - {name: offset, in: query, description: Begin at this offset, schema: {$ref: "#/components/schemas/Offset"}}
        - {name: time, in: query, description: "Begin at the first record with this timestamp or a later one: RFC 3339, or Unix milliseconds", schema: {type: string}}
        - {name: before, in: query, description: End just below this offset, schema: {$ref: "#/components/schemas/Offset"}}
        - $ref: "#/components/parameters/filter"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {description: The page, content: {application/json: {schema: {$ref: "#/components/schemas/RecordPage"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /topics/{topic}/partitions/{partition}/records/{offset}:
    get:
      operationId: getRecord
      summary: One record, with up to 4 MiB of its key and of its value
      parameters:
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/partition"
        - {name: offset, in: path, required: true, schema: {$ref: "#/components/schemas/Offset"}}
      responses:
        "200": {description: The record, content: {application/json: {schema: {$ref: "#/components/schemas/Record"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /topics/{topic}/partitions/{partition}/readers:
    get:
      operationId: getReaders
      summary: The groups that have an offset in a partition
      parameters:
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/partition"
      responses:
        "200": {description: The groups, content: {application/json: {schema: {$ref: "#/components/schemas/ReaderList"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /groups:
    get:
      operationId: listGroups
      summary: A page of groups, by id
      parameters:
        - $ref: "#/components/parameters/search"
        - {name: type, in: query, explode: false, description: Only groups of these types, schema: {type: array, items: {$ref: "#/components/schemas/GroupType"}}}
        - $ref: "#/components/parameters/skip"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {description: The groups, content: {application/json: {schema: {$ref: "#/components/schemas/GroupList"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /group:
    get:
      operationId: getGroup
      summary: A group of any type, with a page of its offsets
      parameters:
        - {name: id, in: query, required: true, description: "In the query, as an id such as `..` fits in no path", schema: {type: string}}
        - $ref: "#/components/parameters/skip"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {description: The group, content: {application/json: {schema: {$ref: "#/components/schemas/Group"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /transactions:
    get:
      operationId: listTransactions
      summary: A page of the open transactions, oldest first
      parameters:
        - $ref: "#/components/parameters/skip"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {description: The transactions, content: {application/json: {schema: {$ref: "#/components/schemas/TransactionList"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /audit:
    get:
      operationId: listFindings
      summary: What groups skipped or were served twice
      description: It covers every request that was answered before it. Findings are in the order of their discovery, with present states last.
      parameters:
        - {name: group, in: query, schema: {type: string}}
        - {name: topic, in: query, schema: {type: string}}
        - {name: partition, in: query, schema: {type: integer, format: int32, minimum: 0}}
        - {name: kind, in: query, schema: {$ref: "#/components/schemas/FindingKind"}}
        - {name: offset, in: query, description: Only findings that reach this offset or a higher one, schema: {$ref: "#/components/schemas/Offset"}}
        - {name: before, in: query, description: Only findings that begin below this offset, schema: {$ref: "#/components/schemas/Offset"}}
        - {name: since, in: query, description: Only what was found after this mark was set, schema: {type: string}}
        - {name: skip, in: query, description: Leave out this many of the last, schema: {type: integer, minimum: 0, default: 0}}
        - {name: limit, in: query, description: "Give only the last so many; without it, all", schema: {type: integer, minimum: 1, maximum: 500}}
      responses:
        "200": {description: The findings, content: {application/json: {schema: {$ref: "#/components/schemas/FindingList"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /audit/marks:
    post:
      operationId: setMark
      summary: Set a mark, so that a later report can leave out all that came before
      responses:
        "200": {description: The mark, content: {application/json: {schema: {$ref: "#/components/schemas/Mark"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /faults/rules:
    description: Faults need `--enable-faults`, and the operation Alter on the cluster.
    get:
      operationId: listRules
      summary: The rules, oldest first
      responses:
        "200": {description: The rules, content: {application/json: {schema: {$ref: "#/components/schemas/RuleList"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    post:
      operationId: addRule
      summary: Add a rule, which acts on every request that passes all of its filters
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Rule"}}}}
      responses:
        "200": {description: The rule, content: {application/json: {schema: {$ref: "#/components/schemas/RuleStatus"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: clearRules
      summary: Withdraw every rule
      responses:
        "200": {description: The rules that were withdrawn, content: {application/json: {schema: {$ref: "#/components/schemas/RuleList"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /faults/actions:
    description: Faults need `--enable-faults`, and the operation Alter on the cluster.
    post:
      operationId: act
      summary: Inject a fault, once
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Action"}}}}
      responses:
        "200":
          description: What it did, in a sentence
          content: {application/json: {schema: {type: object, required: [outcome], properties: {outcome: {type: string}}}}}
        default: {$ref: "#/components/responses/Refusal"}

components:
  securitySchemes:
    password: {type: http, scheme: basic}
    certificate: {type: mutualTLS}

  parameters:
    topic: {name: topic, in: path, required: true, schema: {type: string}}
    partition: {name: partition, in: path, required: true, schema: {type: integer, format: int32, minimum: 0}}
    search: {name: search, in: query, description: "A part of the name, in any letter case", schema: {type: string}}
    filter: {name: filter, in: query, description: "Text in the key, the value or a header, in any letter case; at most 1,024 bytes", schema: {type: string}}
    skip: {name: skip, in: query, description: Leave out this many of the first, schema: {type: integer, minimum: 0, default: 0}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 50}}

  responses:
    Refusal:
      description: |
        400 a bad value, or an unknown field or parameter. 401 no credentials, or wrong ones. 403 an ACL or a guard refused it, or faults are off.
        404 no such route, topic, partition, record, group or node. 405 not with that method. 409 the request is sound but cannot be met.
        413 the body is over 64 KiB. 503 the broker is starting or stopping, or the node that has the answer is down.
      content: {application/json: {schema: {type: object, required: [error], properties: {error: {type: string}}}}}

  schemas:
    Offset: {type: integer, format: int64, minimum: 0}
    Count: {type: integer, minimum: 0}
    Figure: {type: [integer, "null"], format: int64, minimum: 0}
    Time: {type: string, format: date-time}
    Numbers: {type: array, items: {type: integer, format: int32}}
    Problems:
      description: Why parts of the answer are missing; at most 20.
      type: array
      items: {type: object, required: [node, error], properties: {node: {type: [integer, "null"]}, error: {type: string}}}
    TopicPartitions:
      type: array
      items: {type: object, required: [topic, partitions], properties: {topic: {type: string}, partitions: {$ref: "#/components/schemas/Numbers"}}}

    Cluster:
      type: object
      required: [id, controller, now, nodes, topics, partitions, under_replicated, offline, problems, bootstrap, user, faults_enabled]
      properties:
        id: {type: string}
        controller: {type: [integer, "null"]}
        now: {$ref: "#/components/schemas/Time", description: The broker's clock}
        nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}
        topics: {$ref: "#/components/schemas/Count", description: Without the internal ones}
        partitions: {$ref: "#/components/schemas/Count", description: With those of internal topics}
        under_replicated: {$ref: "#/components/schemas/Count", description: Partitions with a leader and a replica that is out of sync}
        offline: {$ref: "#/components/schemas/Count", description: Partitions without a leader}
        problems: {$ref: "#/components/schemas/Problems"}
        bootstrap: {type: string, description: The HOST:PORT of this node's first Kafka listener}
        user: {type: string, description: "The principal of the request, such as `User:ANONYMOUS`"}
        faults_enabled: {type: boolean}
    Node:
      type: object
      required: [id, address, rack, up, leaders, replicas, integrity]
      properties:
        id: {type: integer}
        address: {type: [string, "null"], description: "What it advertises, if that is known"}
        rack: {type: [string, "null"]}
        up: {type: boolean, description: Whether it answered this node just now}
        leaders: {$ref: "#/components/schemas/Count"}
        replicas: {$ref: "#/components/schemas/Count"}
        integrity:
          description: What the node knows of damage to its logs. Null if it does not answer, or runs a release that cannot say
          type: [object, "null"]
          required: [damaged, mended, scrubbed_bytes, scrub_passes]
          properties:
            damaged: {$ref: "#/components/schemas/Count", description: Logs in which damage has been found and not yet mended}
            mended: {$ref: "#/components/schemas/Count", description: Logs that were mended since the node started}
            scrubbed_bytes: {type: integer, format: int64, minimum: 0, description: What the background scan has verified since the node started}
            scrub_passes: {$ref: "#/components/schemas/Count", description: Passes over all logs that the scan has completed since the node started}
    ConfigList:
      type: object
      required: [configs]
      properties:
        configs:
          type: array
          items:
            type: object
            required: [name, value, source, sensitive, documentation]
            properties:
              name: {type: string}
              value: {type: [string, "null"], description: Always null if it is sensitive}
              source: {type: string, description: "Kafka's name, such as `DEFAULT_CONFIG` or `DYNAMIC_TOPIC_CONFIG`"}
              sensitive: {type: boolean}
              documentation: {type: string}

    TopicList:
      type: object
      required: [topics, total, problems]
      properties:
        topics: {type: array, items: {$ref: "#/components/schemas/TopicSummary"}}
        total: {$ref: "#/components/schemas/Count"}
        problems: {$ref: "#/components/schemas/Problems"}
    TopicSummary:
      type: object
      required: [name, id, internal, partition_count, replication_factor, under_replicated, offline, offsets, size_bytes]
      properties:
        name: {type: string}
        id: {type: string}
        internal: {type: boolean}
        partition_count: {$ref: "#/components/schemas/Count"}
        replication_factor: {$ref: "#/components/schemas/Count"}
        under_replicated: {$ref: "#/components/schemas/Count"}
        offline: {$ref: "#/components/schemas/Count"}
        offsets: {$ref: "#/components/schemas/Figure", description: "From each log's start to its high watermark, so with markers and compacted records"}
        size_bytes: {$ref: "#/components/schemas/Figure", description: "On the leaders' disks. It needs Describe on the cluster"}
    Topic:
      type: object
      required: [topic, partitions, problems]
      properties:
        topic: {$ref: "#/components/schemas/TopicSummary"}
        partitions: {type: array, items: {$ref: "#/components/schemas/Partition"}}
        problems: {$ref: "#/components/schemas/Problems"}
    Partition:
      type: object
      required: [partition, leader, leader_epoch, replicas, in_sync_replicas, start_offset, last_stable_offset, high_watermark, size_bytes]
      properties:
        partition: {type: integer}
        leader: {type: [integer, "null"]}
        leader_epoch: {type: integer}
        replicas: {$ref: "#/components/schemas/Numbers"}
        in_sync_replicas: {$ref: "#/components/schemas/Numbers"}
        start_offset: {$ref: "#/components/schemas/Figure"}
        last_stable_offset: {$ref: "#/components/schemas/Figure"}
        high_watermark: {$ref: "#/components/schemas/Figure"}
        size_bytes: {$ref: "#/components/schemas/Figure"}

    RecordPage:
      description: Every record that passes the filter from `from_offset`, below `next_offset`, in order.
      type: object
      required: [records, from_offset, next_offset, scan_limited, start_offset, last_stable_offset, high_watermark]
      properties:
        records: {type: array, items: {$ref: "#/components/schemas/Record"}}
        from_offset: {$ref: "#/components/schemas/Offset"}
        next_offset: {$ref: "#/components/schemas/Offset"}
        scan_limited: {type: boolean, description: The page is short because one request reads only about 32 MiB}
        start_offset: {$ref: "#/components/schemas/Offset"}
        last_stable_offset: {$ref: "#/components/schemas/Offset"}
        high_watermark: {$ref: "#/components/schemas/Offset"}
    LatestRecords:
      type: object
      required: [records, scan_limited, problems]
      properties:
        records: {type: array, description: Oldest first, items: {$ref: "#/components/schemas/Record"}}
        scan_limited: {type: boolean, description: Records that were not read might have belonged here}
        problems: {$ref: "#/components/schemas/Problems"}
    Record:
      description: In a list, a key or a value is cut at 1 KiB, and there are at most 16 headers.
      type: object
      required: [partition, offset, timestamp_ms, key, value, headers, header_count, batch]
      properties:
        partition: {type: integer}
        offset: {$ref: "#/components/schemas/Offset"}
        timestamp_ms: {$ref: "#/components/schemas/Figure"}
        key: {$ref: "#/components/schemas/BytesOrNull"}
        value: {$ref: "#/components/schemas/BytesOrNull"}
        headers:
          type: array
          items: {type: object, required: [key, value], properties: {key: {$ref: "#/components/schemas/Bytes"}, value: {$ref: "#/components/schemas/BytesOrNull"}}}
        header_count: {$ref: "#/components/schemas/Count"}
        marker: {type: string, enum: [commit, abort], description: Only on the marker that ends a transaction}
        transaction:
          type: string
          enum: [open, committed, aborted, ended]
          description: Only on a transaction's record. `ended` is one above the last stable offset whose marker was not found within 8 MiB.
        batch:
          type: object
          required: [first_offset, last_offset, compression, log_append_time, leader_epoch, producer_id, producer_epoch]
          properties:
            first_offset: {$ref: "#/components/schemas/Offset"}
            last_offset: {$ref: "#/components/schemas/Offset"}
            compression: {type: string}
            log_append_time: {type: boolean}
            leader_epoch: {type: integer}
            producer_id: {$ref: "#/components/schemas/Figure"}
            producer_epoch: {$ref: "#/components/schemas/Figure"}
    BytesOrNull: {oneOf: [{$ref: "#/components/schemas/Bytes"}, {type: "null"}]}
    Bytes:
      description: "`text` if the bytes are UTF-8, and otherwise `base64`."
      type: object
      required: [size, truncated]
      oneOf: [{required: [text]}, {required: [base64]}]
      properties:
        text: {type: string}
        base64: {type: string, contentEncoding: base64}
        size: {$ref: "#/components/schemas/Count", description: "Of the whole, in bytes"}
        truncated: {type: boolean}
    NewRecord:
      type: object
      properties:
        partition: {type: [integer, "null"], description: "Without it, where Kafka's producer puts the key, or any partition if that is null"}
        key: {$ref: "#/components/schemas/Content"}
        value: {$ref: "#/components/schemas/Content"}
        headers: {type: array, items: {type: object, properties: {key: {type: string}, value: {$ref: "#/components/schemas/Content"}}}}
    Content:
      description: Null, or left out, is Kafka's null.
      oneOf:
        - {type: object, required: [text], properties: {text: {type: string}}}
        - {type: object, required: [base64], properties: {base64: {type: string, contentEncoding: base64}}}
        - {type: "null"}
    Receipt:
      type: object
      required: [partition, offset]
      properties: {partition: {type: integer}, offset: {$ref: "#/components/schemas/Offset"}}

    Trace:
      type: object
      required: [topic, records, search, history_since, gaps, problems]
      properties:
        topic: {type: string}
        records: {type: array, description: Oldest first, items: {$ref: "#/components/schemas/RecordTrace"}}
        search:
          description: Null for a trace by offset.
          type: [object, "null"]
          required: [matches, searched, total, removed, cursor]
          properties:
            matches: {$ref: "#/components/schemas/Count", description: "The records found with the key, whatever `limit` is"}
            searched: {$ref: "#/components/schemas/Count", description: The offsets searched so far}
            total: {$ref: "#/components/schemas/Count", description: The offsets that the topic holds}
            removed: {$ref: "#/components/schemas/Count", description: "The offsets below the partitions' starts, which cannot be searched"}
            cursor: {type: [string, "null"], description: Null once the search is over}
        history_since: {$ref: "#/components/schemas/Time", description: From when every node that answered has its history}
        gaps:
          description: The times since the records were written for which a node may lack steps.
          type: array
          items:
            type: object
            required: [node, from, until, cause, text]
            properties:
              node: {type: integer, description: -1 for a proxy}
              from: {$ref: "#/components/schemas/Time"}
              until: {$ref: "#/components/schemas/Time"}
              cause: {type: string, enum: [interrupted, overloaded, unwritable, unreadable]}
              text: {type: string}
        problems: {$ref: "#/components/schemas/Problems", description: "Nodes that are down, and partitions that could not be searched"}
    RecordTrace:
      type: object
      required: [partition, offset, presence, record, steps, groups, findings, blind_spots]
      properties:
        partition: {type: integer}
        offset: {$ref: "#/components/schemas/Offset"}
        presence:
          type: string
          enum: [present, trimmed, compacted, unread]
          description: "`trimmed` is below the log's start, and `unread` means that the leader could not be asked."
        record: {oneOf: [{$ref: "#/components/schemas/Record"}, {type: "null"}]}
        steps: {type: array, description: "Its write, its transaction and its removal", items: {$ref: "#/components/schemas/Step"}}
        groups:
          type: array
          items:
            type: object
            required: [group, steps]
            properties:
              group: {type: string, description: Empty for the readers whose group is not known}
              steps: {type: array, description: Oldest first, items: {$ref: "#/components/schemas/Step"}}
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
        blind_spots: {type: array, description: "Where deliveries or findings may be missing", items: {$ref: "#/components/schemas/BlindSpot"}}
    Step:
      description: One thing that happened to a record. docs/trace.md defines each kind. A field that does not apply is left out.
      type: object
      required: [kind, text, at, until]
      properties:
        kind:
          type: string
          enum: [written, retried, transaction-committed, transaction-aborted, started-after, served, commit-pending, commit-aborted,
            committed, moved-back, commit-removed, acquired, state-changed, dead-lettered, removed]
        text: {type: string, description: "The step in words, which may change between releases"}
        at: {type: [string, "null"], format: date-time, description: "It happened between `at` and `until`. Null if only the log tells of it"}
        until: {type: [string, "null"], format: date-time}
        client_id: {type: string}
        host: {type: string}
        member_id: {type: string}
        producer_id: {type: integer, format: int64}
        transactional_id: {type: string}
        position: {$ref: "#/components/schemas/Offset", description: "The offset that the group committed, or was moved to"}
        cause: {type: string}
        state: {type: string, description: A share record's new state}
        attempt: {type: integer, description: A share record's delivery count}
        dead_letter_topic: {type: string}
        dead_letter_partition: {type: integer}
        inferred: {type: boolean, description: "The broker deduced it, and did not see it"}
        omitted_before: {$ref: "#/components/schemas/Count", description: The steps that were left out just before this one}
    GroupType: {type: string, enum: [classic, consumer, share]}
    GroupList:
      type: object
      required: [groups, total, problems]
      properties:
        groups: {type: array, items: {$ref: "#/components/schemas/GroupSummary"}}
        total: {$ref: "#/components/schemas/Count"}
        problems: {$ref: "#/components/schemas/Problems"}
    GroupSummary:
      type: object
      required: [id, type, state, coordinator, member_count, topics, lag]
      properties:
        id: {type: string}
        type: {$ref: "#/components/schemas/GroupType"}
        state: {type: string, description: "Kafka's name, such as `Stable` or `Empty`"}
        coordinator: {type: integer}
        member_count: {$ref: "#/components/schemas/Count"}
        topics: {type: array, description: Those in which it has an offset or an assignment, items: {type: string}}
        lag: {$ref: "#/components/schemas/Figure", description: "Null if it has no offset, or a part of the sum is not known"}
    Group:
      type: object
      required: [group, assignor, members, offsets, offset_count, lag_history, problems]
      properties:
        group: {$ref: "#/components/schemas/GroupSummary"}
        assignor: {type: string}
        members: {type: array, description: The first 500, items: {$ref: "#/components/schemas/Member"}}
        offsets: {type: array, items: {$ref: "#/components/schemas/GroupOffset"}}
        offset_count: {$ref: "#/components/schemas/Count"}
        lag_history:
          description: Every 10 s of the last hour in which this node's console was in use, and then the present.
          type: array
          items: {type: object, required: [at, lag], properties: {at: {$ref: "#/components/schemas/Time"}, lag: {type: integer, format: int64}}}
        problems: {$ref: "#/components/schemas/Problems"}
    Member:
      type: object
      required: [id, instance_id, client_id, host, assignment]
      properties:
        id: {type: string}
        instance_id: {type: [string, "null"]}
        client_id: {type: string}
        host: {type: string}
        assignment: {$ref: "#/components/schemas/TopicPartitions"}
    GroupOffset:
      type: object
      required: [topic, partition, offset, high_watermark, lag, owner, owner_count]
      properties:
        topic: {type: string}
        partition: {type: integer}
        offset: {$ref: "#/components/schemas/Figure", description: "The commit, or a share group's start offset"}
        high_watermark: {$ref: "#/components/schemas/Figure"}
        lag: {$ref: "#/components/schemas/Figure"}
        owner:
          description: The first of the members that have the partition. Only a share group gives it to several.
          type: [object, "null"]
          required: [member_id, client_id]
          properties: {member_id: {type: string}, client_id: {type: string}}
        owner_count: {$ref: "#/components/schemas/Count"}
        window: {$ref: "#/components/schemas/ShareWindow"}
    ShareWindow:
      description: A share group's records in flight. It is there once the group has fetched from the partition's present leader.
      type: object
      required: [start_offset, end_offset, ranges, range_count]
      properties:
        start_offset: {$ref: "#/components/schemas/Offset", description: The lowest that is not finished}
        end_offset: {$ref: "#/components/schemas/Offset", description: "The highest that is tracked, or the start if none is"}
        ranges:
          description: The first 200.
          type: array
          items:
            type: object
            required: [first_offset, last_offset, state, deliveries]
            properties:
              first_offset: {$ref: "#/components/schemas/Offset"}
              last_offset: {$ref: "#/components/schemas/Offset"}
              state: {type: string, enum: [available, acquired, acknowledged, archiving, archived]}
              deliveries: {$ref: "#/components/schemas/Count"}
              member_id: {type: string, description: Only while acquired}
              locked_until: {$ref: "#/components/schemas/Time", description: Only while acquired}
        range_count: {$ref: "#/components/schemas/Count"}
    ReaderList:
      type: object
      required: [readers, truncated, problems]
      properties:
        readers:
          type: array
          items:
            type: object
            required: [group, type, offset, lag]
            properties:
              group: {type: string}
              type: {$ref: "#/components/schemas/GroupType"}
              offset: {$ref: "#/components/schemas/Offset", description: "The commit, or a share group's start offset"}
              lag: {$ref: "#/components/schemas/Figure"}
              window: {$ref: "#/components/schemas/ShareWindow"}
        truncated: {type: boolean, description: "There may be more: 2,000 groups are asked, and 50 listed"}
        problems: {$ref: "#/components/schemas/Problems"}

    TransactionList:
      type: object
      required: [transactions, total, now, problems]
      properties:
        transactions:
          type: array
          items:
            type: object
            required: [transactional_id, state, coordinator, producer_id, producer_epoch, started_at, timeout_ms, topics]
            properties:
              transactional_id: {type: string}
              state: {type: string, enum: [Ongoing, PrepareCommit, PrepareAbort, PrepareEpochFence]}
              coordinator: {type: integer}
              producer_id: {type: integer, format: int64}
              producer_epoch: {type: integer}
              started_at: {$ref: "#/components/schemas/Time"}
              timeout_ms: {type: integer}
              topics: {$ref: "#/components/schemas/TopicPartitions"}
        total: {$ref: "#/components/schemas/Count"}
        now: {$ref: "#/components/schemas/Time", description: The broker's clock}
        problems: {$ref: "#/components/schemas/Problems"}

    FindingKind: {type: string, enum: [skipped, redelivered, at-risk, aborted-read, archived, duplicate-write]}
    FindingList:
      type: object
      required: [findings, total, covered, blind_spots, dropped, problems]
      properties:
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
        total: {$ref: "#/components/schemas/Count", description: "How many match, whatever `skip` and `limit` are"}
        covered: {$ref: "#/components/schemas/Coverage"}
        blind_spots: {type: array, items: {$ref: "#/components/schemas/BlindSpot"}}
        dropped: {$ref: "#/components/schemas/Count", description: How many the audit has forgotten to keep within its limits}
        problems: {$ref: "#/components/schemas/Problems", description: "The nodes that are down, whose latest findings may be missing"}
    Finding:
      description: docs/audit.md defines each field, kind and cause.
      type: object
      required: [id, kind, cause, group, topic, partition, first_offset, last_offset, records, certainty, expected, members, at, explanation, fix, scenario]
      properties:
        id: {type: integer, format: int64, description: "0 for a present state, which goes when it is mended"}
        kind: {$ref: "#/components/schemas/FindingKind"}
        cause: {type: string}
        group: {type: string}
        topic: {type: string}
        partition: {type: integer}
        first_offset: {type: integer, format: int64}
        last_offset: {type: integer, format: int64}
        records: {type: integer, format: int64}
        certainty: {type: string, enum: [certain, inferred]}
        expected: {type: boolean}
        members:
          type: array
          items:
            type: object
            required: [role, member_id, client_id, host, at]
            properties:
              role: {type: string, enum: [previous-owner, owner, committer, reader, producer]}
              member_id: {type: string}
              client_id: {type: string}
              host: {type: string}
              at: {$ref: "#/components/schemas/Time"}
        at: {$ref: "#/components/schemas/Time"}
        explanation: {type: string}
        fix: {type: string}
        scenario: {type: string, description: "The scenario that explains it, at /playground/NAME"}
        attempts: {type: integer, description: "How many owners in a row have started at the same record, if three or more"}
        topic_id: {type: string}
        topic_deleted: {type: boolean, description: "The topic is gone, though another may have its name"}
        mark: {type: integer, format: int64, description: The number in the last mark that was set before it was found}
    Coverage:
      description: What the audit followed. The totals are those of `readers`.
      type: object
      required: [groups, partitions, served, committed, readers, topics]
      properties:
        groups: {$ref: "#/components/schemas/Count"}
        partitions: {$ref: "#/components/schemas/Count"}
        served: {$ref: "#/components/schemas/Count"}
        committed: {$ref: "#/components/schemas/Count"}
        readers:
          type: array
          items:
            type: object
            required: [group, topic, share_group, partitions, served, committed]
            properties:
              group: {type: string}
              topic: {type: string}
              share_group: {type: boolean}
              partitions: {$ref: "#/components/schemas/Count"}
              served: {$ref: "#/components/schemas/Count"}
              committed: {$ref: "#/components/schemas/Count"}
        topics:
          type: array
          items:
            type: object
            required: [topic, read, duplicate_writes, writes_compared]
            properties:
              topic: {type: string}
              read: {type: boolean, description: "Records were served to anybody, in a group or not"}
              duplicate_writes: {type: boolean, description: They are looked for}
              writes_compared: {type: boolean, description: A write has been compared with earlier ones}
    BlindSpot:
      description: Something that the audit could not see. An empty group or topic stands for all.
      type: object
      required: [cause, kinds, group, topic, explanation, fix]
      properties:
        cause: {type: string, enum: [ambiguous-reader, interrupted, writes-unseen, forgotten, node-down, switched-off, dropped, bypassed, cannot-ask, unknown-protocol, too-many-members]}
        kinds: {type: array, items: {$ref: "#/components/schemas/FindingKind"}, description: Those of the findings that may be missing}
        group: {type: string}
        topic: {type: string}
        offsets:
          type: object
          required: [partition, first_offset, last_offset]
          properties:
            partition: {type: integer}
            first_offset: {type: integer, format: int64}
            last_offset: {type: integer, format: int64}
        node: {type: integer}
        explanation: {type: string}
        fix: {type: string}
    Mark:
      type: object
      required: [mark]
      properties:
        mark: {type: string}

    Fault: {type: string, enum: [drop-request, drop-response, delay, delay-response, error, disconnect]}
    Rule:
      description: docs/faults.md defines each field.
      type: object
      required: [fault]
      properties:
        fault: {$ref: "#/components/schemas/Fault"}
        api: {type: string}
        topic: {type: string}
        group: {type: string}
        client_id: {type: string}
        host: {type: string}
        skip: {$ref: "#/components/schemas/Count"}
        count: {$ref: "#/components/schemas/Count"}
        probability: {type: number, minimum: 0, maximum: 1}
        seed: {$ref: "#/components/schemas/Count"}
        delay_ms: {$ref: "#/components/schemas/Count"}
        error: {type: string}
    RuleStatus:
      description: A rule, and what it has done.
      type: object
      required: [id, fault, matched, fired]
      properties:
        id: {type: integer}
        fault: {$ref: "#/components/schemas/Fault"}
        api: {type: string}
        topic: {type: string}
        group: {type: string}
        client_id: {type: string}
        host: {type: string}
        skip: {$ref: "#/components/schemas/Count"}
        count: {$ref: "#/components/schemas/Count"}
        probability: {type: number}
        seed: {$ref: "#/components/schemas/Count"}
        delay_ms: {$ref: "#/components/schemas/Count"}
        error: {type: string}
        matched: {$ref: "#/components/schemas/Count"}
        fired: {$ref: "#/components/schemas/Count"}
    RuleList:
      type: object
      required: [rules]
      properties:
        rules: {type: array, items: {$ref: "#/components/schemas/RuleStatus"}}
    Action:
      type: object
      required: [action]
      properties:
        action: {type: string, enum: [rebalance, evict-member, fence-producer, abort-transaction, expire-locks, advance-clock]}
        group: {type: string}
        member: {type: string}
        transactional_id: {type: string}
        by_ms: {$ref: "#/components/schemas/Count"}
