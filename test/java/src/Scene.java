import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.GroupState;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.errors.GroupIdNotFoundException;
import org.apache.kafka.common.serialization.Deserializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** One scenario's topic, group and observations. Settings are given as KEY=VALUE. */
final class Scene {
    /** The machine was too busy to keep a scenario's timetable, so the attempt shows nothing. */
    static final class Stalled extends Exception {
        private static final long serialVersionUID = 1;

        Stalled(String what) {
            super(what);
        }
    }

    static final Duration POLL = Duration.ofMillis(100);
    private static final Duration PATIENCE = Duration.ofMinutes(2);

    final String topic = "topic-" + UUID.randomUUID();
    final TopicPartition first = new TopicPartition(topic, 0);
    private final String group = "group-" + UUID.randomUUID();
    private final String address;
    private final Admin admin;
    private final List<String> observations = new ArrayList<>();

    Scene(String address) {
        this.address = address;
        this.admin = Admin.create(settings());
    }

    void note(String format, Object... values) {
        observations.add(String.format(format, values));
    }

    List<String> observations() {
        return observations;
    }

    static void await(String what, Callable<Boolean> condition) throws Exception {
        Instant deadline = Instant.now().plus(PATIENCE);
        while (!condition.call()) {
            if (Instant.now().isAfter(deadline)) {
                throw new TimeoutException("waiting for " + what);
            }
            Thread.sleep(POLL.toMillis());
        }
    }

    void createTopic(int partitions) throws Exception {
        admin.createTopics(List.of(new NewTopic(topic, partitions, (short) 1))).all().get();
    }

    void configureGroup(String name, Object value) throws Exception {
        var change = new AlterConfigOp(new ConfigEntry(name, value.toString()), AlterConfigOp.OpType.SET);
        admin.incrementalAlterConfigs(Map.of(new ConfigResource(ConfigResource.Type.GROUP, group), List.of(change)))
                .all().get();
    }

    /** Writes the values as one batch. */
    void write(int partition, List<String> values, String... producerSettings) throws Exception {
        Map<String, Object> settings = settings(producerSettings);
        settings.put("linger.ms", 60_000); // only the flush sends
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            List<Future<RecordMetadata>> sent = new ArrayList<>();
            for (String value : values) {
                sent.add(producer.send(new ProducerRecord<>(topic, partition, null, value)));
            }
            producer.flush();
            for (var acknowledgement : sent) {
                acknowledgement.get();
            }
        }
    }

    KafkaConsumer<String, String> consumer(String protocol, String... consumerSettings) {
        return consumer(protocol, new StringDeserializer(), consumerSettings);
    }

    <V> KafkaConsumer<String, V> consumer(String protocol, Deserializer<V> values, String... consumerSettings) {
        Map<String, Object> settings = settings(consumerSettings);
        settings.putIfAbsent("group.id", group);
        settings.put("group.protocol", protocol);
        var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), values);
        consumer.subscribe(List.of(topic));
        return consumer;
    }

    /** Returns a consumer of every partition from its beginning, outside any group. */
    KafkaConsumer<String, String> plainReader(int partitions) {
        var reader = new KafkaConsumer<>(settings("auto.offset.reset=earliest"), new StringDeserializer(), new StringDeserializer());
        reader.assign(IntStream.range(0, partitions).mapToObj(index -> new TopicPartition(topic, index)).toList());
        return reader;
    }

    KafkaShareConsumer<String, String> shareConsumer(String... consumerSettings) {
        Map<String, Object> settings = settings(consumerSettings);
        settings.put("group.id", group);
        var consumer = new KafkaShareConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
        consumer.subscribe(List.of(topic));
        return consumer;
    }

    /** Returns the group's commit for the first partition, or "-". */
    String committed() throws Exception {
        OffsetAndMetadata commit = admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get().get(first);
        return commit == null ? "-" : Long.toString(commit.offset());
    }

    long logEnd() throws Exception {
        return admin.listOffsets(Map.of(first, OffsetSpec.latest())).partitionResult(first).get().offset();
    }

    boolean isStableWith(int members) throws Exception {
        try {
            var described = admin.describeConsumerGroups(List.of(group)).all().get().get(group);
            return described.groupState() == GroupState.STABLE && described.members().size() == members;
        } catch (ExecutionException failure) {
            if (failure.getCause() instanceof GroupIdNotFoundException) {
                return false;
            }
            throw failure;
        }
    }

    private Map<String, Object> settings(String... pairs) {
        Map<String, Object> settings = new HashMap<>(Map.of("bootstrap.servers", address));
        for (String pair : pairs) {
            String[] parts = pair.split("=", 2);
            settings.put(parts[0], parts[1]);
        }
        return settings;
    }
}
