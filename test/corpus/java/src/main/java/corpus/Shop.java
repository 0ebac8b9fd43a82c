package corpus;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * Runs one of the Java services: {@code Shop SERVICE [--NAME VALUE]... [--faulty]}. Each
 * has one bug under --faulty, and its cure otherwise. An uncaught error ends the process.
 */
public final class Shop {
  static final String GROUP = "shop";
  static final List<String> TOPICS = List.of("orders");
  static final Duration POLL_TIME = Duration.ofMillis(200);
  private static final long WORK_MILLIS = 50;

  private final List<String> arguments;
  private volatile boolean running = true;

  private Shop(List<String> arguments) {
    this.arguments = arguments;
  }

  /** Runs the service until SIGTERM, and lets it finish the work in hand. */
  public static void main(String[] arguments) throws Exception {
    Shop shop = new Shop(List.of(arguments));
    CountDownLatch finished = new CountDownLatch(1);
    Runtime.getRuntime().addShutdownHook(new Thread(() -> shop.stopAndAwait(finished)));
    try {
      switch (arguments[0]) {
        case "latest" -> Consumers.latest(shop);
        case "workers" -> Consumers.workers(shop);
        case "abort-without-rewind" -> Transactions.abortWithoutRewind(shop);
        case "offsets-outside" -> Transactions.offsetsOutside(shop);
        case "acknowledge-first" -> ShareConsumers.acknowledgeFirst(shop);
        case "streams" -> Streams.invoice(shop);
        default -> throw new IllegalArgumentException("there is no service " + arguments[0]);
      }
    } finally {
      finished.countDown();
    }
  }

  private void stopAndAwait(CountDownLatch finished) {
    running = false;
    try {
      finished.await();
    } catch (InterruptedException interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  boolean running() {
    return running;
  }

  boolean faulty() {
    return arguments.contains("--faulty");
  }

  String flag(String name) {
    return arguments.get(arguments.indexOf(name) + 1);
  }

  static Properties clientSettings() {
    Properties settings = new Properties();
    settings.put("bootstrap.servers", System.getenv("KAFKA_BOOTSTRAP_SERVERS"));
    return settings;
  }

  static Properties consumerSettings() {
    Properties settings = clientSettings();
    settings.put("group.id", GROUP);
    settings.put("key.deserializer", StringDeserializer.class);
    settings.put("value.deserializer", StringDeserializer.class);
    return settings;
  }

  /** Stands for the time that an order takes. */
  static void work() {
    try {
      Thread.sleep(WORK_MILLIS);
    } catch (InterruptedException interrupted) {
      throw new IllegalStateException(interrupted);
    }
  }

  /** Works on an order, and adds a line to the log. */
  void handle(String order) {
    work();
    try {
      Files.writeString(
          Path.of(flag("--log")),
          "handled " + order + "\n",
          StandardOpenOption.CREATE,
          StandardOpenOption.APPEND);
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
  }
}
