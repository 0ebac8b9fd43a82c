package corpus;

import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.consumer.AcknowledgeType;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.config.ConfigResource;

/** A service on a share group. */
final class ShareConsumers {
  private ShareConsumers() {}

  /** The bug accepts a batch before the work, so that its locks cannot lapse. */
  static void acknowledgeFirst(Shop shop) throws InterruptedException, ExecutionException {
    startAtEarliest();
    Properties settings = Shop.consumerSettings();
    settings.put("share.acknowledgement.mode", "explicit");
    try (KafkaShareConsumer<String, String> consumer = new KafkaShareConsumer<>(settings)) {
      consumer.subscribe(Shop.TOPICS);
      while (shop.running()) {
        ConsumerRecords<String, String> orders = consumer.poll(Shop.POLL_TIME);
        if (shop.faulty()) {
          accept(consumer, orders);
          orders.forEach(order -> shop.handle(order.key()));
        } else {
          orders.forEach(order -> shop.handle(order.key()));
          accept(consumer, orders);
        }
      }
    }
  }

  private static void accept(
      KafkaShareConsumer<String, String> consumer, ConsumerRecords<String, String> orders) {
    orders.forEach(order -> consumer.acknowledge(order, AcknowledgeType.ACCEPT));
    consumer.commitSync();
  }

  /** Where a share group starts is a setting of the group, and the default is the end. */
  private static void startAtEarliest() throws InterruptedException, ExecutionException {
    ConfigResource group = new ConfigResource(ConfigResource.Type.GROUP, Shop.GROUP);
    ConfigEntry earliest = new ConfigEntry("share.auto.offset.reset", "earliest");
    AlterConfigOp change = new AlterConfigOp(earliest, AlterConfigOp.OpType.SET);
    try (Admin admin = Admin.create(Shop.clientSettings())) {
      admin.incrementalAlterConfigs(Map.of(group, List.of(change))).all().get();
    }
  }
}
