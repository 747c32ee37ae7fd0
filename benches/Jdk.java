import java.lang.management.ManagementFactory;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;

/**
 * The workloads of src/workloads.rs on a fixed ThreadPoolExecutor. Reads lines of
 * "NAME WORKERS TASKS PRODUCERS NANOS", and answers each with one figure.
 */
public class Jdk {
    public static void main(String[] args) throws Exception {
        System.out.println("ready");
        for (Scanner requests = new Scanner(System.in); requests.hasNext(); ) {
            String name = requests.next();
            int workers = requests.nextInt(), tasks = requests.nextInt(), producers = requests.nextInt();
            long nanos = requests.nextLong();
            var pool = (ThreadPoolExecutor) Executors.newFixedThreadPool(workers);
            pool.prestartAllCoreThreads();
            Thread.sleep(2);
            double figure = switch (name) {
                case "spin" -> flood(pool, producers, tasks, nanos == 0 ? () -> {} : () -> spin(nanos));
                case "sleep" -> flood(pool, producers, tasks, () -> LockSupport.parkNanos(nanos));
                case "round-trip" -> roundTrip(pool, tasks);
                case "trickle" -> trickle(pool, tasks, nanos);
                case "latency" -> latency(pool, tasks, nanos, workers);
                default -> throw new IllegalArgumentException(name);
            };
            drain(pool);
            System.out.println(figure);
        }
    }

    static void spin(long nanos) {
        for (long start = System.nanoTime(); System.nanoTime() - start < nanos; ) {}
    }

    static void drain(ExecutorService pool) throws Exception {
        pool.shutdown();
        pool.awaitTermination(1, TimeUnit.HOURS);
    }

    static double flood(ExecutorService pool, int producers, int tasks, Runnable task) throws Exception {
        var done = new LongAdder();
        var threads = new ArrayList<Thread>();
        long start = System.nanoTime();
        for (int p = 0; p < producers; p++) {
            threads.add(new Thread(() -> {
                for (int i = 0; i < tasks / producers; i++) pool.execute(() -> { task.run(); done.increment(); });
            }));
            threads.get(p).start();
        }
        for (Thread thread : threads) thread.join();
        while (done.sum() < tasks) LockSupport.parkNanos(50_000);
        return (double) (System.nanoTime() - start) / tasks;
    }

    static double roundTrip(ExecutorService pool, int tasks) throws Exception {
        long start = System.nanoTime();
        for (int i = 0; i < tasks; i++) {
            int value = i;
            if (pool.submit(() -> value).get() != value) throw new AssertionError();
        }
        return (double) (System.nanoTime() - start) / tasks;
    }

    /** Sums the Java threads' clocks, since the process's own ticks only every 10 ms. */
    static long processorNanos() {
        var threads = ManagementFactory.getThreadMXBean();
        return Arrays.stream(threads.getAllThreadIds()).map(threads::getThreadCpuTime).filter(t -> t > 0).sum();
    }

    static double trickle(ExecutorService pool, int tasks, long gap) {
        long start = processorNanos();
        for (int i = 0; i < tasks; i++) {
            pool.execute(() -> {});
            LockSupport.parkNanos(gap);
        }
        return (double) (processorNanos() - start) / tasks;
    }

    static double latency(ExecutorService pool, int tasks, long nanos, int workers) throws Exception {
        long[] waits = new long[tasks];
        var random = new Random(1);
        long due = System.nanoTime();
        for (int i = 0; i < tasks; i++) {
            due += (long) (-Math.log(1 - random.nextDouble()) * 2 * nanos / workers);
            LockSupport.parkNanos(due - System.nanoTime());
            int index = i;
            long submitted = System.nanoTime();
            pool.execute(() -> { waits[index] = System.nanoTime() - submitted; spin(nanos); });
        }
        drain(pool);
        Arrays.sort(waits);
        return waits[tasks * 99 / 100];
    }
}
