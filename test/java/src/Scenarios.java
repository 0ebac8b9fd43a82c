import java.util.ArrayList;
import java.util.List;

/**
 * Runs scenarios side by side, so that they share one JVM and their waits.
 *
 * <p>The arguments are HOST:PORT and then names, each with its parameters after slashes. Every
 * observation is printed as the name, a tab and the text.
 */
final class Scenarios {
    private static final int MAX_ATTEMPTS = 10;

    private Scenarios() {}

    public static void main(String[] arguments) throws InterruptedException {
        List<Thread> threads = new ArrayList<>();
        for (String name : List.of(arguments).subList(1, arguments.length)) {
            Thread thread = new Thread(() -> observe(arguments[0], name).forEach(
                    observation -> System.out.println(name + "\t" + observation)), name);
            thread.start();
            threads.add(thread);
        }
        for (Thread thread : threads) {
            thread.join();
        }
        System.exit(0); // some consumers are left open on purpose
    }

    private static List<String> observe(String address, String name) {
        for (int attempt = 1; ; attempt++) {
            Scene scene = new Scene(address);
            try {
                run(scene, name.split("/"));
            } catch (Exception failure) {
                failure.printStackTrace();
                if (failure instanceof Scene.Stalled && attempt < MAX_ATTEMPTS) {
                    continue;
                }
                scene.note("failed: %s", failure);
            }
            return scene.observations();
        }
    }

    private static void run(Scene scene, String[] name) throws Exception {
        switch (name[0]) {
            case "rebalance-and-resume" -> GroupScenarios.rebalanceAndResume(scene, name[1]);
            case "offset-reset-none" -> GroupScenarios.resetNone(scene, name[1]);
            case "offset-reset-data-loss" -> GroupScenarios.resetDataLoss(scene, name[1]);
            case "audit-takeover" -> AuditScenarios.takeover(scene, name[1], name[2]);
            case "audit-healthy" -> AuditScenarios.healthy(scene, name[1]);
            case "auto-commit" -> AutoCommitTimeline.run(scene, name[1]);
            case "share-acquire" -> ShareScenarios.acquire(scene, name[1], name[2]);
            case "share-implicit" -> ShareScenarios.implicit(scene);
            case "share-explicit" -> ShareScenarios.explicit(scene);
            case "share-renew-lock" -> ShareScenarios.renew(scene);
            default -> throw new IllegalArgumentException("there is no scenario " + name[0]);
        }
    }
}
