import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.clients.consumer.Consumer;

/** Polls four of 16 records at 0, 9, 12 and 16 s, with auto commit at its default of 5 s. */
final class AutoCommitTimeline {
    private static final Duration INTERVAL = Duration.ofSeconds(5);

    private final Scene scene;
    private final boolean commitsInBackground;
    private final Consumer<String, byte[]> consumer; // never closed, because closing commits
    private String commitToOutlast; // null unless a poll is waiting for its commit
    private long originNanos;

    private AutoCommitTimeline(Scene scene, String protocol) {
        this.scene = scene;
        this.commitsInBackground = protocol.equals("consumer");
        this.consumer = scene.consumer(protocol, this::deserialize, "auto.offset.reset=earliest", "max.poll.records=4");
    }

    static void run(Scene scene, String protocol) throws Exception {
        scene.createTopic(1);
        scene.write(0, Collections.nCopies(16, "order"));
        new AutoCommitTimeline(scene, protocol).follow();
    }

    private void follow() throws Exception {
        pollFirst();

        sleepUntil(9);
        scene.note("before 9 s: committed %s", scene.committed());
        long secondPollStarted = System.nanoTime();
        scene.note("9 s: polled %s", pollReplacing("-"));
        long secondPollEnded = System.nanoTime();
        scene.note("9 s: committed %s", nextCommit("-"));

        sleepUntil(12);
        scene.note("12 s: polled %s", poll());
        if (since(secondPollStarted).compareTo(INTERVAL) >= 0) {
            throw new Scene.Stalled("the poll of 12 s came a whole interval after that of 9 s");
        }

        sleepUntil(16);
        String standing = scene.committed();
        scene.note("before 16 s: committed %s", standing);
        if (since(secondPollEnded).compareTo(INTERVAL) <= 0) {
            throw new Scene.Stalled("the poll of 9 s came less than an interval before that of 16 s");
        }
        scene.note("16 s: polled %s", pollReplacing(standing));
        scene.note("16 s: committed %s", nextCommit(standing));
    }

    /** Time starts with the first records. The commit timer started when the member joined. */
    private void pollFirst() throws Exception {
        long[] lastUnassigned = {System.nanoTime()};
        List<Long> offsets = new ArrayList<>();
        Scene.await("the first records", () -> {
            if (consumer.assignment().isEmpty()) {
                lastUnassigned[0] = System.nanoTime();
            }
            return offsets.addAll(poll());
        });
        originNanos = System.nanoTime();
        if (since(lastUnassigned[0]).compareTo(INTERVAL) >= 0) {
            throw new Scene.Stalled("the first records came a whole interval after the join");
        }
        scene.note("0 s: polled %s", offsets);
    }

    private List<Long> poll() {
        List<Long> offsets = new ArrayList<>();
        consumer.poll(Duration.ofSeconds(1)).forEach(record -> offsets.add(record.offset()));
        return offsets;
    }

    /**
     * Polls when a commit is due. Under the consumer protocol, a background thread reads the position
     * to commit while poll() advances it, and so may commit this poll's records too, on Apache Kafka
     * as on Weir. Deserializing comes before the advance, so waiting there settles that race.
     */
    private List<Long> pollReplacing(String commit) {
        commitToOutlast = commitsInBackground ? commit : null;
        return poll();
    }

    private byte[] deserialize(String topic, byte[] value) {
        if (commitToOutlast != null) {
            try {
                nextCommit(commitToOutlast);
            } catch (Exception failure) {
                throw new IllegalStateException(failure);
            }
            commitToOutlast = null;
        }
        return value;
    }

    private String nextCommit(String previous) throws Exception {
        Scene.await("a commit", () -> !scene.committed().equals(previous));
        return scene.committed();
    }

    private void sleepUntil(int seconds) throws InterruptedException {
        TimeUnit.NANOSECONDS.sleep(Duration.ofSeconds(seconds).minus(since(originNanos)).toNanos());
    }

    private static Duration since(long nanos) {
        return Duration.ofNanos(System.nanoTime() - nanos);
    }
}
