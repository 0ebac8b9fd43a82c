package corpus;

import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;

/** Services on a plain consumer. */
final class Consumers {
  private Consumers() {}

  /** By default a group without a commit starts at the end. This one is on the KIP-848 protocol. */
  static void latest(Shop shop) {
    Properties settings = Shop.consumerSettings();
    settings.put("group.protocol", "consumer");
    settings.put("enable.auto.commit", "false");
    if (!shop.faulty()) {
      settings.put("auto.offset.reset", "earliest");
    }
    try (KafkaConsumer<String, String> consumer = new KafkaConsumer<>(settings)) {
      consumer.subscribe(Shop.TOPICS);
      while (shop.running()) {
        var orders = consumer.poll(Shop.POLL_TIME);
        orders.forEach(order -> shop.handle(order.key()));
        if (!orders.isEmpty()) {
          consumer.commitSync();
        }
      }
    }
  }

  /** Auto commit covers all that was polled. The cure waits for the pool before the next poll. */
  static void workers(Shop shop) throws InterruptedException, ExecutionException {
    Properties settings = Shop.consumerSettings();
    settings.put("auto.offset.reset", "earliest");
    ExecutorService pool = Executors.newFixedThreadPool(2);
    try (KafkaConsumer<String, String> consumer = new KafkaConsumer<>(settings)) {
      consumer.subscribe(Shop.TOPICS);
      while (shop.running()) {
        List<Future<?>> batch = new ArrayList<>();
        for (ConsumerRecord<String, String> order : consumer.poll(Shop.POLL_TIME)) {
          batch.add(pool.submit(() -> shop.handle(order.key())));
        }
        if (!shop.faulty()) {
          for (Future<?> handled : batch) {
            handled.get();
          }
        }
      }
    } finally {
      pool.shutdown();
      pool.awaitTermination(1, TimeUnit.MINUTES);
    }
  }
}
