import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Base64;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.kafka.common.utils.internals.Exit;

/**
 * Runs many of Kafka's tools in one JVM, because starting one takes seconds. Each line of input is a main class and its
 * arguments, separated by tabs. Each is answered with a line of three fields: the exit status, then standard output and
 * standard error in base64.
 */
public class ToolRunner {
    private static final int RUNNING = -1;

    private static final class Exited extends Error {}

    public static void main(String[] unused) throws Exception {
        PrintStream answers = System.out;
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = requests.readLine(); line != null; line = requests.readLine()) {
            answers.println(run(line.split("\t")));
            answers.flush();
        }
        System.exit(0);
    }

    private static String run(String[] words) throws Exception {
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        ByteArrayOutputStream err = new ByteArrayOutputStream();
        PrintStream stdout = new PrintStream(out, true, StandardCharsets.UTF_8);
        PrintStream stderr = new PrintStream(err, true, StandardCharsets.UTF_8);
        System.setOut(stdout);
        System.setErr(stderr);
        AtomicInteger status = new AtomicInteger(RUNNING);
        // A tool may catch Exited, and print and exit again. A real process would have ended at the first exit.
        Exit.setExitProcedure((code, message) -> {
            status.compareAndSet(RUNNING, code);
            stdout.close();
            stderr.close();
            throw new Exited();
        });
        try {
            Class.forName(words[0]).getMethod("main", String[].class).invoke(null, (Object) Arrays.copyOfRange(words, 1, words.length));
            status.compareAndSet(RUNNING, 0);
        } catch (InvocationTargetException thrown) {
            thrown.getCause().printStackTrace(stderr);
            status.compareAndSet(RUNNING, 1);
        }
        Base64.Encoder base64 = Base64.getEncoder();
        return status.get() + " " + base64.encodeToString(out.toByteArray()) + " " + base64.encodeToString(err.toByteArray());
    }
}
