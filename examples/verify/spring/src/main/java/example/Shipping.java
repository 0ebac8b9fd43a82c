package example;

import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.boot.ApplicationArguments;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.core.task.TaskExecutor;
import org.springframework.kafka.annotation.KafkaListener;

/**
 * Books a parcel for each order, and logs that.
 *
 * <p>With --faulty the listener hands each order to a thread pool, as {@code @Async} does.
 * Spring commits when the listener returns, so a crash loses what the pool still holds.
 * docs/verify-guide.md shows how {@code weir verify} finds that.
 */
@SpringBootApplication
public class Shipping {
  private static final Logger LOG = LoggerFactory.getLogger(Shipping.class);

  /** Stands for the call to a carrier. */
  private static final long BOOKING_NANOS = 50_000_000;

  private final TaskExecutor pool;
  private final boolean faulty;

  Shipping(TaskExecutor pool, ApplicationArguments arguments) {
    this.pool = pool;
    this.faulty = arguments.containsOption("faulty");
  }

  /** Starts the service. */
  public static void main(String[] arguments) {
    SpringApplication.run(Shipping.class, arguments);
  }

  @KafkaListener(topics = "orders")
  void onOrder(ConsumerRecord<String, String> order) {
    if (faulty) {
      pool.execute(() -> ship(order.key()));
    } else {
      ship(order.key());
    }
  }

  private void ship(String order) {
    LockSupport.parkNanos(BOOKING_NANOS);
    LOG.info("Shipped {}", order);
  }
}
