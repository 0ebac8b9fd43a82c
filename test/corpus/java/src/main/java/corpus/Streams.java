package corpus;

import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;

/** A service on Kafka Streams. */
final class Streams {
  private Streams() {}

  /** By default Streams is at least once, so it writes an invoice again after a crash. */
  static void invoice(Shop shop) throws InterruptedException {
    Properties settings = Shop.clientSettings();
    settings.put(StreamsConfig.APPLICATION_ID_CONFIG, Shop.GROUP);
    settings.put(StreamsConfig.STATE_DIR_CONFIG, shop.flag("--state"));
    settings.put(StreamsConfig.DEFAULT_KEY_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);
    settings.put(StreamsConfig.DEFAULT_VALUE_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);
    if (!shop.faulty()) {
      settings.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2);
    }

    StreamsBuilder builder = new StreamsBuilder();
    builder
        .<String, String>stream(Shop.TOPICS)
        .peek((key, order) -> Shop.work())
        .mapValues(order -> "invoice")
        .to("invoices");
    try (KafkaStreams streams = new KafkaStreams(builder.build(), settings)) {
      streams.start();
      while (shop.running() && streams.state() != KafkaStreams.State.ERROR) {
        Thread.sleep(Shop.POLL_TIME.toMillis());
      }
    }
  }
}
