package corpus;

import java.util.List;
import java.util.Properties;
import java.util.concurrent.TimeoutException;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringSerializer;

/** Services that write an invoice for each order, in transactions. */
final class Transactions {
  private Transactions() {}

  /** An abort does not move the consumer back, so the next commit passes the aborted orders. */
  static void abortWithoutRewind(Shop shop) {
    Gateway gateway = new Gateway();
    try (KafkaProducer<String, String> producer = producer(shop);
        KafkaConsumer<String, String> consumer = consumer()) {
      while (shop.running()) {
        ConsumerRecords<String, String> orders = consumer.poll(Shop.POLL_TIME);
        if (orders.isEmpty()) {
          continue;
        }
        producer.beginTransaction();
        try {
          for (ConsumerRecord<String, String> order : orders) {
            gateway.call();
            producer.send(invoice(order));
          }
          producer.sendOffsetsToTransaction(orders.nextOffsets(), consumer.groupMetadata());
          producer.commitTransaction();
        } catch (TimeoutException timeout) {
          producer.abortTransaction();
          if (!shop.faulty()) {
            rewind(consumer, orders);
          }
        }
      }
    }
  }

  /** The bug commits the offsets after the transaction, so a crash in between repeats it. */
  static void offsetsOutside(Shop shop) {
    try (KafkaProducer<String, String> producer = producer(shop);
        KafkaConsumer<String, String> consumer = consumer()) {
      while (shop.running()) {
        ConsumerRecords<String, String> orders = consumer.poll(Shop.POLL_TIME);
        if (orders.isEmpty()) {
          continue;
        }
        producer.beginTransaction();
        for (ConsumerRecord<String, String> order : orders) {
          Shop.work();
          producer.send(invoice(order));
        }
        if (shop.faulty()) {
          producer.commitTransaction();
          consumer.commitSync();
        } else {
          producer.sendOffsetsToTransaction(orders.nextOffsets(), consumer.groupMetadata());
          producer.commitTransaction();
        }
      }
    }
  }

  private static void rewind(
      KafkaConsumer<String, String> consumer, ConsumerRecords<String, String> orders) {
    for (TopicPartition partition : orders.partitions()) {
      List<ConsumerRecord<String, String>> aborted = orders.records(partition);
      consumer.seek(partition, aborted.get(0).offset());
    }
  }

  private static ProducerRecord<String, String> invoice(ConsumerRecord<String, String> order) {
    return new ProducerRecord<>("invoices", order.key(), "invoice");
  }

  private static KafkaProducer<String, String> producer(Shop shop) {
    Properties settings = Shop.clientSettings();
    settings.put("transactional.id", "shop-" + shop.flag("--instance"));
    KafkaProducer<String, String> producer =
        new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
    producer.initTransactions();
    return producer;
  }

  private static KafkaConsumer<String, String> consumer() {
    Properties settings = Shop.consumerSettings();
    settings.put("auto.offset.reset", "earliest");
    settings.put("enable.auto.commit", "false");
    settings.put("isolation.level", "read_committed");
    settings.put("max.poll.records", "5");
    KafkaConsumer<String, String> consumer = new KafkaConsumer<>(settings);
    consumer.subscribe(Shop.TOPICS);
    return consumer;
  }

  /** A remote service that times out once, on the third call of each process. */
  private static final class Gateway {
    private static final int FAILING_CALL = 3;
    private int calls;

    void call() throws TimeoutException {
      calls++;
      Shop.work();
      if (calls == FAILING_CALL) {
        throw new TimeoutException("the gateway did not answer");
      }
    }
  }
}
