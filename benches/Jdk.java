import java.lang.management.ManagementFactory;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntConsumer;

/**
 * The workloads of src/workloads.rs on a fixed ThreadPoolExecutor. Reads lines of
 * "NAME WORKERS TASKS PRODUCERS NANOS GAP IS_RANDOM", and answers each with one figure.
 */
public class Jdk {
    public static void main(String[] args) throws Exception {
        for (Scanner requests = new Scanner(System.in); requests.hasNext(); ) {
            String name = requests.next();
            int workers = requests.nextInt(), tasks = requests.nextInt(), producers = requests.nextInt();
            long nanos = requests.nextLong();
            var load = new Load(nanos, requests.nextLong(), requests.nextBoolean());
            var pool = (ThreadPoolExecutor) Executors.newFixedThreadPool(workers);
            pool.prestartAllCoreThreads();
            Thread.sleep(2);
            double figure = switch (name) {
                case "spin" -> flood(pool, producers, tasks, nanos == 0 ? () -> {} : () -> spin(nanos));
                case "sleep" -> flood(pool, producers, tasks, () -> LockSupport.parkNanos(nanos));
                case "round-trip" -> roundTrip(pool, tasks);
                case "processor-time" -> processorTime(pool, tasks, load);
                case "latency" -> latency(pool, tasks, load);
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

    record Load(long task, long gap, boolean isRandom) {
        void arrive(int tasks, IntConsumer submit) {
            var random = new Random(1);
            long due = System.nanoTime();
            for (int i = 0; i < tasks; i++) {
                due += isRandom ? (long) (-Math.log(1 - random.nextDouble()) * gap) : gap;
                LockSupport.parkNanos(due - System.nanoTime());
                submit.accept(i);
            }
        }
    }

    static double processorTime(ExecutorService pool, int tasks, Load load) {
        var done = new LongAdder();
        long start = processorNanos();
        load.arrive(tasks, index -> pool.execute(() -> { spin(load.task); done.increment(); }));
        while (done.sum() < tasks) LockSupport.parkNanos(50_000);
        return (double) (processorNanos() - start) / tasks;
    }

    static double latency(ExecutorService pool, int tasks, Load load) throws Exception {
        long[] waits = new long[tasks];
        load.arrive(tasks, index -> {
            long submitted = System.nanoTime();
            pool.execute(() -> { waits[index] = System.nanoTime() - submitted; spin(load.task); });
        });
        drain(pool);
        Arrays.sort(waits);
        return waits[tasks * 99 / 100];
    }
}
