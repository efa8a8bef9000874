/** Workloads whose truth is in their source. Usage: Load MODE SECONDS. */
public class Load {
    static final Object LOCK = new Object();
    static volatile long sink;
    static long end, waited;

    static boolean hasTime() {
        return System.nanoTime() < end;
    }

    // A method with an exception handler is not inlined. The two start from different values, so they share no code.
    static void three(int turns) {
        long x = 3;
        for (int i = 0; i < turns; i++) x = (x * 31 + i) ^ (x >>> 7);
        try { sink = x; } finally { sink++; }
    }

    static void one(int turns) {
        long x = 1;
        for (int i = 0; i < turns; i++) x = (x * 31 + i) ^ (x >>> 7);
        try { sink = x; } finally { sink++; }
    }

    /** It is called once, so only on-stack replacement can compile it. */
    static void split() {
        while (hasTime()) {
            three(30000);
            one(10000);
        }
    }

    // These two compile alike.
    static void twin(int turns) {
        long x = 2;
        for (int i = 0; i < turns; i++) x = (x * 31 + i) ^ (x >>> 7);
        try { sink = x; } finally { sink++; }
    }

    static void otherTwin(int turns) {
        long x = 2;
        for (int i = 0; i < turns; i++) x = (x * 31 + i) ^ (x >>> 7);
        try { sink = x; } finally { sink++; }
    }

    static void nap(int milliseconds) {
        try { Thread.sleep(milliseconds); } catch (InterruptedException e) { throw new Error(e); }
    }

    static void holdLock() {
        synchronized (LOCK) { nap(30); }
    }

    static void wantLock() {
        long start = System.nanoTime();
        synchronized (LOCK) { waited += System.nanoTime() - start; }
    }

    static void lock() throws InterruptedException {
        // A lock with a hash is a monitor from the start. At a thin lock, a thread yields 50 times before it sleeps,
        // which on a busy machine takes longer than the lock is held.
        LOCK.hashCode();
        Thread holder = new Thread(() -> { while (hasTime()) { holdLock(); nap(5); } }, "holder");
        Thread victim = new Thread(() -> { while (hasTime()) { wantLock(); nap(2); } }, "victim");
        holder.start();
        victim.start();
        holder.join();
        victim.join();
        System.out.println(waited);
    }

    static void park() {
        System.out.println("parked");
        try { while (hasTime()) nap(100000); } finally { sink++; }
    }

    public static void main(String[] arguments) throws InterruptedException {
        end = System.nanoTime() + Long.parseLong(arguments[1]) * 1000000000L;
        if (arguments[0].equals("split")) split();
        else if (arguments[0].equals("park")) park();
        else if (arguments[0].equals("twin")) while (hasTime()) twin(30000);
        else lock();
    }
}
