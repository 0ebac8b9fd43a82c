import java.util.List;
import org.apache.kafka.clients.consumer.CloseOptions;
import org.apache.kafka.clients.consumer.Consumer;

/** What Weir's audit is to judge, on default client ids. Each scenario first notes its topic. */
final class AuditScenarios {
    private static final String EARLIEST = "auto.offset.reset=earliest";
    private static final int SESSION_MILLIS = 10_000;

    private AuditScenarios() {}

    /** The owner dies with offset 2 in hand, and the group has no commit. */
    static void takeover(Scene scene, String protocol, String initialOffset) throws Exception {
        scene.note("%s", scene.topic);
        scene.createTopic(1);
        scene.write(0, List.of("foo", "bar"));
        if (!initialOffset.equals("client")) { // which is the default, and all that Kafka has
            scene.configureGroup("weir.initial.offset", initialOffset);
        }
        scene.configureGroup("consumer.session.timeout.ms", SESSION_MILLIS);
        var a = quicklyMissed(scene, protocol);
        var b = quicklyMissed(scene, protocol);
        GroupScenarios.awaitPair(scene, a, b);
        Scene.await("an owner", () -> {
            GroupScenarios.pollIdle(scene, a, b);
            return a.assignment().size() + b.assignment().size() == 1;
        });
        var owner = a.assignment().isEmpty() ? b : a;
        try (var heir = owner == a ? b : a) {
            owner.position(scene.first);
            scene.write(0, List.of("lost"));
            scene.note("the owner gets %s", GroupScenarios.read(owner, 1));
            owner.close(CloseOptions.groupMembershipOperation(CloseOptions.GroupMembershipOperation.REMAIN_IN_GROUP));

            if (initialOffset.equals("client")) {
                GroupScenarios.awaitPosition(scene, heir);
                scene.write(0, List.of("next"));
            }
            scene.note("the heir gets %s", GroupScenarios.read(heir, 1));
        }
    }

    /** Two groups and a plain reader follow one topic, while a member of one group comes and goes. */
    static void healthy(Scene scene, String protocol) throws Exception {
        scene.note("%s", scene.topic);
        scene.createTopic(2);
        try (var plain = scene.plainReader(2);
                var other = scene.consumer(protocol, EARLIEST, "group.id=other-" + scene.topic);
                var a = scene.consumer(protocol, EARLIEST)) {
            wave(scene, "before", List.of(plain, plain, other, other, a, a));
            try (var b = scene.consumer(protocol, EARLIEST)) {
                GroupScenarios.awaitPair(scene, a, b);
                Scene.await("a partition each", () -> {
                    GroupScenarios.pollIdle(scene, a, b);
                    return a.assignment().size() == 1 && b.assignment().size() == 1;
                });
                wave(scene, "shared", List.of(plain, plain, other, other, a, b));
            }
            wave(scene, "inherited", List.of(plain, plain, other, other, a, a));
        }
    }

    /** Writes to both partitions. Each reader is listed once for each record that it is to get. */
    private static void wave(Scene scene, String name, List<Consumer<String, String>> readers) throws Exception {
        scene.write(0, List.of(name));
        scene.write(1, List.of(name));
        int records = 0;
        for (var reader : readers.stream().distinct().toList()) {
            records += GroupScenarios.read(reader, (int) readers.stream().filter(reader::equals).count()).size();
        }
        scene.note("%s: %d deliveries", name, records);
    }

    private static Consumer<String, String> quicklyMissed(Scene scene, String protocol) {
        String noAutoCommit = "enable.auto.commit=false";
        return protocol.equals("classic")
                ? scene.consumer(protocol, noAutoCommit, "session.timeout.ms=" + SESSION_MILLIS, "heartbeat.interval.ms=500")
                : scene.consumer(protocol, noAutoCommit);
    }
}
