import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.serialization.StringSerializer;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.kafka.annotation.BackOff;
import org.springframework.kafka.annotation.EnableKafka;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.annotation.RetryableTopic;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.core.ProducerFactory;
import org.springframework.scheduling.TaskScheduler;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;

/**
 * A Spring application whose listener has a retry topic. A record that fails is written to that
 * topic, whose consumer seeks back to it and pauses until it is due.
 */
@Configuration(proxyBeanMethods = false)
@EnableKafka
public class RetryTopicService {
    private final Instance instance;

    RetryTopicService(Instance instance) {
        this.instance = instance;
    }

    static void serve(Instance instance) throws InterruptedException {
        try (AnnotationConfigApplicationContext context = new AnnotationConfigApplicationContext()) {
            context.getBeanFactory().registerSingleton("instance", instance);
            context.register(RetryTopicService.class, Listener.class);
            context.refresh();
            instance.awaitStop();
        }
    }

    @Bean
    ConcurrentKafkaListenerContainerFactory<String, String> kafkaListenerContainerFactory() {
        ConcurrentKafkaListenerContainerFactory<String, String> factory = new ConcurrentKafkaListenerContainerFactory<>();
        factory.setConsumerFactory(new DefaultKafkaConsumerFactory<>(instance.consumerConfig()));
        return factory;
    }

    @Bean
    ProducerFactory<String, String> producerFactory() {
        Map<String, Object> config = Map.of("bootstrap.servers", instance.consumerConfig().get("bootstrap.servers"));
        return new DefaultKafkaProducerFactory<>(config, new StringSerializer(), new StringSerializer());
    }

    @Bean
    KafkaTemplate<String, String> kafkaTemplate(ProducerFactory<String, String> producerFactory) {
        return new KafkaTemplate<>(producerFactory);
    }

    @Bean
    TaskScheduler taskScheduler() {
        return new ThreadPoolTaskScheduler();
    }

    static class Listener {
        private final Instance instance;

        Listener(Instance instance) {
            this.instance = instance;
        }

        @RetryableTopic(attempts = "2", backOff = @BackOff(delay = 10_000), autoCreateTopics = "false")
        @KafkaListener(topics = "orders", groupId = "billing")
        public void onOrder(ConsumerRecord<String, String> record) {
            if (record.topic().equals(instance.topic()) && instance.handle(record).equals("retry")) {
                throw new IllegalStateException("the test asks for this record again");
            }
        }
    }
}
