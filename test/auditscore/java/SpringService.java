import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.KafkaMessageListenerContainer;
import org.springframework.kafka.listener.MessageListener;

/**
 * The service on Spring Kafka's listener container, which is what runs a KafkaListener. With its
 * defaults it commits after each poll's records, and seeks back to a record whose listener throws.
 */
final class SpringService implements MessageListener<String, String> {
    private final Instance instance;
    private KafkaMessageListenerContainer<String, String> container;

    private SpringService(Instance instance) {
        this.instance = instance;
    }

    static void serve(Instance instance) throws InterruptedException {
        SpringService service = new SpringService(instance);
        ContainerProperties properties = new ContainerProperties(instance.topic());
        properties.setMessageListener(service);
        properties.setPollTimeout(500);
        service.container = new KafkaMessageListenerContainer<>(
                new DefaultKafkaConsumerFactory<String, String>(instance.consumerConfig()), properties);
        service.container.start();
        instance.awaitStop();
        CountDownLatch stopped = new CountDownLatch(1);
        service.container.stop(stopped::countDown);
        stopped.await();
    }

    @Override
    public void onMessage(ConsumerRecord<String, String> record) {
        String answer = instance.handle(record);
        if (answer.equals("retry")) {
            throw new IllegalStateException("the test asks for this record again");
        }
        if (answer.equals("pause")) {
            container.pause();
            CompletableFuture.delayedExecutor(instance.pauseMs(), TimeUnit.MILLISECONDS).execute(container::resume);
        }
    }
}
