import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import javax.security.auth.x500.X500Principal;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.security.ssl.SslPrincipalMapper;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Prints one line for each argument. "write FILE" and "renew FILE" produce with the client
 * properties in a file, the latter until a session has been renewed. "name SUBJECT RULES" gives
 * Kafka's name for a certificate's subject, which is in Base64.
 */
final class Logins {
    private Logins() {}

    public static void main(String[] arguments) throws Exception {
        for (String argument : List.of(arguments)) {
            String[] words = argument.split(" ", 2);
            System.out.println(words[0].equals("name") ? name(words[1].split(" ", 2)) : write(Path.of(words[1]), words[0].equals("renew")));
        }
    }

    private static String name(String[] subjectAndRules) {
        String subject = new X500Principal(Base64.getDecoder().decode(subjectAndRules[0])).getName();
        try {
            return SslPrincipalMapper.fromRules(subjectAndRules[1]).getName(subject);
        } catch (java.io.IOException noRule) {
            return "no rule";
        }
    }

    private static String write(Path file, boolean untilRenewed) throws Exception {
        Properties properties = new Properties();
        try (Reader reader = Files.newBufferedReader(file)) {
            properties.load(reader);
        }
        try (KafkaProducer<String, String> producer = new KafkaProducer<>(properties, new StringSerializer(), new StringSerializer())) {
            producer.send(new ProducerRecord<>("secured", "value")).get();
            while (untilRenewed && renewals(producer) == 0) {
                Thread.sleep(20);
                producer.send(new ProducerRecord<>("secured", "value")).get();
            }
            return "written";
        } catch (ExecutionException | KafkaException failure) {
            return (failure.getCause() == null ? failure : failure.getCause()).getClass().getSimpleName();
        }
    }

    private static double renewals(KafkaProducer<String, String> producer) {
        return producer.metrics().values().stream()
                .filter(metric -> metric.metricName().name().equals("successful-reauthentication-total"))
                .mapToDouble(metric -> (double) metric.metricValue())
                .sum();
    }
}
