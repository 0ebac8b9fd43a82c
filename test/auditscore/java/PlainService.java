import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RebalanceInProgressException;

/** The service on Kafka's own consumer: it polls a few records, handles them and commits them. */
final class PlainService {
    private final Instance instance;
    private final Consumer<String, String> consumer;
    private Instant resumeAt = Instant.MAX;

    private PlainService(Instance instance, Consumer<String, String> consumer) {
        this.instance = instance;
        this.consumer = consumer;
    }

    static void serve(Instance instance) {
        try (Consumer<String, String> consumer = new KafkaConsumer<>(instance.consumerConfig())) {
            consumer.subscribe(List.of(instance.topic()));
            PlainService service = new PlainService(instance, consumer);
            while (!instance.stopping()) {
                service.pollOnce();
            }
        }
    }

    private void pollOnce() {
        if (Instant.now().isAfter(resumeAt)) {
            consumer.resume(consumer.paused());
            resumeAt = Instant.MAX;
        }
        Map<TopicPartition, OffsetAndMetadata> handled = handle(consumer.poll(Duration.ofMillis(500)));
        if (handled.isEmpty()) {
            return;
        }
        try {
            consumer.commitSync(handled);
        } catch (CommitFailedException | RebalanceInProgressException refused) {
            instance.tell("note " + refused);
        }
    }

    private Map<TopicPartition, OffsetAndMetadata> handle(ConsumerRecords<String, String> records) {
        Map<TopicPartition, OffsetAndMetadata> handled = new HashMap<>();
        for (TopicPartition partition : records.partitions()) {
            for (ConsumerRecord<String, String> record : records.records(partition)) {
                String answer = instance.handle(record);
                if (answer.equals("retry")) {
                    consumer.seek(partition, record.offset());
                    break;
                }
                if (answer.equals("pause")) {
                    consumer.pause(consumer.assignment());
                    resumeAt = Instant.now().plusMillis(instance.pauseMs());
                }
                handled.put(partition, new OffsetAndMetadata(record.offset() + 1, record.leaderEpoch(), ""));
            }
        }
        return handled;
    }
}
