import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.clients.consumer.AcknowledgeType;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ShareConsumer;

/** Share groups. A record is noted as its offset, with its delivery count after the first. */
final class ShareScenarios {
    private static final String EXPLICIT = "share.acknowledgement.mode=explicit";
    private static final String THREE_A_POLL = "max.poll.records=3";
    private static final Duration LOCK = Duration.ofSeconds(6);

    private ShareScenarios() {}

    /** The boundary is a value of weir.share.batch.boundary, or "default" to leave it unset. */
    static void acquire(Scene scene, String mode, String boundary) throws Exception {
        prepare(scene, 3, "a", "b");
        if (!boundary.equals("default")) {
            scene.configureGroup("weir.share.batch.boundary", boundary);
        }
        try (var consumer = scene.shareConsumer(THREE_A_POLL, "share.acquire.mode=" + mode)) {
            int largestPoll = 0;
            for (int received = 0; received < 6; ) {
                var records = poll(consumer);
                scene.note("%s", show(records));
                received += records.size();
                largestPoll = Math.max(largestPoll, records.size());
            }
            if (largestPoll > largestFetch(consumer)) {
                throw new Scene.Stalled("the client fetched twice before its poll woke, and returned both together");
            }
        }
    }

    private static double largestFetch(ShareConsumer<?, ?> consumer) {
        return consumer.metrics().values().stream()
                .filter(metric -> metric.metricName().name().equals("records-per-request-max"))
                .mapToDouble(metric -> (Double) metric.metricValue())
                .max().orElseThrow();
    }

    static void implicit(Scene scene) throws Exception {
        prepare(scene, 2, "a", "b", "c");
        try (var consumer = scene.shareConsumer(THREE_A_POLL)) {
            scene.note("first poll: %s", show(poll(consumer)));
            scene.note("second poll, and close: %s", show(poll(consumer)));
        }
        try (var successor = scene.shareConsumer()) {
            scene.note("successor: %s", show(poll(successor)));
        }
    }

    static void explicit(Scene scene) throws Exception {
        prepare(scene, 1, "accept", "release", "reject");
        try (var consumer = scene.shareConsumer(EXPLICIT)) {
            var records = poll(consumer);
            scene.note("polled %s", show(records));
            consumer.acknowledge(records.get(0), AcknowledgeType.ACCEPT);
            try {
                consumer.poll(Scene.POLL);
            } catch (IllegalStateException expected) {
                scene.note("no poll until each is acknowledged");
            }
            consumer.acknowledge(records.get(1), AcknowledgeType.RELEASE);
            consumer.acknowledge(records.get(2), AcknowledgeType.REJECT);
            commit(consumer);

            records = poll(consumer);
            scene.note("polled %s", show(records));
            records.forEach(consumer::acknowledge);
            commit(consumer);
        }
        scene.write(0, List.of("next"));
        try (var successor = scene.shareConsumer()) {
            scene.note("successor: %s", show(poll(successor)));
        }
    }

    static void renew(Scene scene) throws Exception {
        prepare(scene, 1, "slow");
        scene.configureGroup("share.record.lock.duration.ms", LOCK.toMillis());
        try (var owner = scene.shareConsumer(EXPLICIT); var rival = scene.shareConsumer()) {
            var held = poll(owner);
            scene.note("owner: %s, locked for %d ms", show(held), owner.acquisitionLockTimeoutMs().orElseThrow());
            Instant renewed = Instant.now();
            Instant finish = renewed.plus(LOCK.multipliedBy(3).dividedBy(2));
            while (renewed.isBefore(finish)) {
                rival.poll(Duration.ofMillis(500)).forEach(record -> scene.note("rival took a held record"));
                checkPace(renewed);
                renewed = Instant.now();
                owner.acknowledge(held.get(0), AcknowledgeType.RENEW);
                commit(owner);
                held = poll(owner);
            }
            scene.note("owner, half as long again: %s", show(held));
            checkPace(renewed);
            owner.acknowledge(held.get(0), AcknowledgeType.ACCEPT);
            commit(owner); // refused unless the lock still holds
            scene.note("accepted");
        }
    }

    private static void checkPace(Instant renewed) throws Scene.Stalled {
        if (Duration.between(renewed, Instant.now()).compareTo(LOCK.dividedBy(2)) > 0) {
            throw new Scene.Stalled("half of the lock's time has passed since the last renewal");
        }
    }

    /** Makes a topic of equal batches, which the group reads from its start. */
    private static void prepare(Scene scene, int batches, String... batch) throws Exception {
        scene.createTopic(1);
        scene.configureGroup("share.auto.offset.reset", "earliest");
        for (int written = 0; written < batches; written++) {
            scene.write(0, List.of(batch));
        }
    }

    /** Returns the records of the next poll that has any. */
    private static List<ConsumerRecord<String, String>> poll(ShareConsumer<String, String> consumer) throws Exception {
        List<ConsumerRecord<String, String>> records = new ArrayList<>();
        Scene.await("records", () -> {
            consumer.poll(Scene.POLL).forEach(records::add);
            return !records.isEmpty();
        });
        return records;
    }

    private static void commit(ShareConsumer<?, ?> consumer) {
        for (var failure : consumer.commitSync().values()) {
            if (failure.isPresent()) {
                throw failure.get();
            }
        }
    }

    private static List<String> show(List<ConsumerRecord<String, String>> records) {
        return records.stream().map(record -> {
            short count = record.deliveryCount().orElseThrow();
            return record.offset() + (count == 1 ? "" : " (delivery " + count + ")");
        }).toList();
    }
}
