import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.clients.consumer.CloseOptions;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.NoOffsetForPartitionException;

/** Consumer groups, under the protocol "classic" or "consumer". */
final class GroupScenarios {
    private static final String EARLIEST = "auto.offset.reset=earliest";
    private static final String NO_AUTO_COMMIT = "enable.auto.commit=false";
    private static final int SESSION_MILLIS = 10_000;

    private GroupScenarios() {}

    static void rebalanceAndResume(Scene scene, String protocol) throws Exception {
        scene.createTopic(2);
        for (String codec : List.of("none", "gzip", "snappy", "lz4", "zstd")) {
            scene.write(0, List.of(codec), "compression.type=" + codec);
        }
        try (var a = scene.consumer(protocol, EARLIEST)) {
            scene.note("alone: %s", read(a, 5));
            try (var b = scene.consumer(protocol, EARLIEST)) {
                awaitPair(scene, a, b);
                Scene.await("a partition each", () -> {
                    pollIdle(scene, a, b);
                    return a.assignment().size() == 1 && b.assignment().size() == 1;
                });
                scene.write(0, List.of("left"));
                scene.write(1, List.of("right"));
                boolean aHasFirst = a.assignment().contains(scene.first);
                scene.note("one member: %s", read(aHasFirst ? a : b, 1));
                scene.note("the other: %s", read(aHasFirst ? b : a, 1));
            }
        }
        scene.write(0, List.of("later"));
        try (var c = scene.consumer(protocol, EARLIEST)) {
            scene.note("resumed: %s", read(c, 1));
        }
    }

    static void resetNone(Scene scene, String protocol) throws Exception {
        scene.createTopic(1);
        scene.write(0, List.of("foo", "bar"));
        try (var consumer = scene.consumer(protocol, "auto.offset.reset=none")) {
            scene.note("gets %s", read(consumer, 1));
        } catch (NoOffsetForPartitionException expected) {
            scene.note("no offset");
        }
    }

    static void resetDataLoss(Scene scene, String protocol) throws Exception {
        scene.createTopic(1);
        scene.write(0, List.of("foo", "bar"));
        var a = quicklyMissed(scene, protocol, "a");
        awaitPosition(scene, a);
        try (var b = quicklyMissed(scene, protocol, "b")) {
            awaitPair(scene, a, b);
            scene.note("A starts at %d", awaitPosition(scene, a));
            scene.write(0, List.of("lost"));
            scene.note("A gets %s", read(a, 1));
            // With auto commit off, the broker sees this as a crash: silence, and a closed connection.
            a.close(CloseOptions.groupMembershipOperation(CloseOptions.GroupMembershipOperation.REMAIN_IN_GROUP));

            scene.note("B starts at %d", awaitPosition(scene, b));
            scene.note("CURRENT-OFFSET %s, LOG-END-OFFSET %d", scene.committed(), scene.logEnd());
            scene.write(0, List.of("next"));
            scene.note("B gets %s", read(b, 1));
        }
    }

    /** Returns a member with a short session. The classic assignor favours the lowest client id. */
    private static Consumer<String, String> quicklyMissed(Scene scene, String protocol, String id) throws Exception {
        if (protocol.equals("classic")) {
            return scene.consumer(protocol, NO_AUTO_COMMIT, "client.id=" + id,
                    "session.timeout.ms=" + SESSION_MILLIS, "heartbeat.interval.ms=500");
        }
        scene.configureGroup("consumer.session.timeout.ms", SESSION_MILLIS);
        return scene.consumer(protocol, NO_AUTO_COMMIT);
    }

    static void awaitPair(Scene scene, Consumer<?, ?> a, Consumer<?, ?> b) throws Exception {
        Scene.await("two members", () -> {
            pollIdle(scene, a, b);
            return scene.isStableWith(2);
        });
    }

    static long awaitPosition(Scene scene, Consumer<?, ?> consumer) throws Exception {
        Scene.await("the partition", () -> {
            pollIdle(scene, consumer);
            return consumer.assignment().contains(scene.first);
        });
        return consumer.position(scene.first);
    }

    static void pollIdle(Scene scene, Consumer<?, ?>... consumers) {
        for (var consumer : consumers) {
            consumer.poll(Scene.POLL).forEach(record -> scene.note("unexpected: %s", record));
        }
    }

    /** Returns at least that many records, each as OFFSET:VALUE. */
    static List<String> read(Consumer<String, String> consumer, int count) throws Exception {
        List<String> records = new ArrayList<>();
        Scene.await(count + " records", () -> {
            consumer.poll(Scene.POLL).forEach(record -> records.add(record.offset() + ":" + record.value()));
            return records.size() >= count;
        });
        return records;
    }
}
