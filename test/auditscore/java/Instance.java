import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.CooperativeStickyAssignor;
import org.apache.kafka.clients.consumer.RangeAssignor;
import org.apache.kafka.clients.consumer.RoundRobinAssignor;
import org.apache.kafka.clients.consumer.StickyAssignor;
import org.apache.kafka.common.serialization.StringDeserializer;

/** One running service, and its line to the test. The Go package above describes how it is driven. */
final class Instance {
    private static final Map<String, Class<?>> ASSIGNORS = Map.of(
            "range", RangeAssignor.class,
            "roundrobin", RoundRobinAssignor.class,
            "sticky", StickyAssignor.class,
            "cooperative-sticky", CooperativeStickyAssignor.class);

    private final Map<String, String> settings = new HashMap<>();
    private final CountDownLatch stopRequested = new CountDownLatch(1);
    private final Thread thread = new Thread(this::run);

    private Instance(String line) {
        for (String word : line.split(" ")) {
            String[] pair = word.split("=", 2);
            settings.put(pair[0], pair[1]);
        }
    }

    public static void main(String[] arguments) {
        List<Instance> running = new CopyOnWriteArrayList<>();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> stopAll(running)));
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8)).lines().forEach(line -> {
            Instance instance = new Instance(line);
            running.add(instance);
            instance.thread.start();
        });
    }

    private static void stopAll(List<Instance> running) {
        running.forEach(instance -> instance.stopRequested.countDown());
        try {
            for (Instance instance : running) {
                instance.thread.join();
            }
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
        }
    }

    private void run() {
        new Thread(() -> {
            try {
                tell("running");
            } finally {
                stopRequested.countDown();
            }
        }).start();
        try {
            switch (settings.get("library")) {
                case "spring" -> SpringService.serve(this);
                case "spring-retry-topic" -> RetryTopicService.serve(this);
                default -> PlainService.serve(this);
            }
            tell("stopped");
        } catch (InterruptedException | RuntimeException error) {
            error.printStackTrace();
            tell("failed " + error);
        }
    }

    String topic() {
        return settings.get("topic");
    }

    long pauseMs() {
        return Long.parseLong(settings.get("pause-ms"));
    }

    boolean stopping() {
        return stopRequested.getCount() == 0;
    }

    void awaitStop() throws InterruptedException {
        stopRequested.await();
    }

    String handle(ConsumerRecord<?, ?> record) {
        return tell("handed " + record.partition() + " " + record.offset());
    }

    /** Sends the test a line and returns its answer. */
    String tell(String line) {
        try (Socket socket = new Socket(InetAddress.getByName("127.0.0.1"), Integer.parseInt(settings.get("control")))) {
            socket.getOutputStream().write((line + "\n").getBytes(StandardCharsets.UTF_8));
            return new String(socket.getInputStream().readAllBytes(), StandardCharsets.UTF_8).strip();
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    Map<String, Object> consumerConfig() {
        Map<String, Object> config = new HashMap<>();
        config.put("bootstrap.servers", settings.get("bootstrap"));
        config.put("client.id", settings.get("client-id"));
        config.put("group.id", settings.get("group"));
        config.put("group.protocol", settings.get("protocol"));
        config.put("auto.offset.reset", settings.get("reset"));
        config.put("enable.auto.commit", "false");
        config.put("max.poll.records", "5");
        config.put("max.poll.interval.ms", settings.get("poll-ms"));
        config.put("metadata.max.age.ms", settings.get("metadata-ms"));
        config.put("key.deserializer", StringDeserializer.class);
        config.put("value.deserializer", StringDeserializer.class);
        config.put("metric.reporters", ""); // JMX wants each client id once in a JVM
        if (Boolean.parseBoolean(settings.get("static"))) {
            config.put("group.instance.id", "the-only-one");
        }
        if (settings.get("protocol").equals("consumer")) {
            config.put("group.remote.assignor", settings.get("assignor"));
        } else {
            config.put("partition.assignment.strategy", ASSIGNORS.get(settings.get("assignor")).getName());
            config.put("session.timeout.ms", settings.get("session-ms"));
            config.put("heartbeat.interval.ms", "500");
        }
        return config;
    }
}
