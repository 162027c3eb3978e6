import io.aeron.Aeron;
import io.aeron.ExclusivePublication;
import io.aeron.FragmentAssembler;
import io.aeron.Subscription;
import io.aeron.driver.MediaDriver;
import io.aeron.driver.ThreadingMode;
import io.aeron.logbuffer.BufferClaim;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.ByteOrder;
import java.util.Locale;
import java.util.function.BooleanSupplier;
import org.agrona.DirectBuffer;
import org.agrona.concurrent.AgentInvoker;
import org.agrona.concurrent.UnsafeBuffer;

/**
 * pgmperf's workload on Aeron, with its media driver embedded and one busy-spinning thread.
 *
 * <p>It runs one command from each line of input and prints a line of JSON, so that one JVM, with
 * its code compiled, serves every run. SMALLEST and LARGEST are bytes, the last two seconds:
 *
 * <pre>send|recv|ping|pong CHANNEL FOLDER offer|claim SMALLEST LARGEST DURATION WARMUP</pre>
 *
 * <p>CHANNEL is aeron:udp?... without an endpoint, or aeron:ipc?..., where recv and pong run the
 * driver for both sides. After its JSON it stays until it reads an empty line, and then says
 * "closed".
 */
public final class AeronPerf implements AutoCloseable {
    private static final int HEADER = 12;
    private static final int PATTERNS = 64;
    private static final int PATTERN_STEP = 16;
    private static final int LARGEST = 1 << 16;
    private static final int DATA_STREAM = 1;
    private static final int REPLY_STREAM = 2;
    private static final int END = 1 << 8;
    private static final int TRIP_STEP = 4; // nanoseconds
    private static final int TRIP_STEPS = 1 << 22;
    private static final int IDLE_SPINS = 1024;
    private static final long PATIENCE = 5_000_000_000L;
    private static final long GOLDEN = 0x9e3779b97f4a7c15L;
    private static final UnsafeBuffer NOISE = noise();

    private final MediaDriver driver;
    private final AgentInvoker driverAgent;
    private final Aeron aeron;
    private final String channel;
    private final boolean isIpc;
    private final BufferClaim claim;
    private final int smallest;
    private final int largest;
    private final long duration;
    private final long warmup;
    private final UnsafeBuffer[] buffers;
    private final FragmentAssembler assembler =
            new FragmentAssembler((buffer, offset, length, header) -> take(buffer, offset, length));
    private long verified;
    private long bytes;
    private long corrupt;
    private long missing;
    private int next;
    private boolean ended;

    private AeronPerf(String[] words) {
        channel = words[1];
        isIpc = channel.startsWith("aeron:ipc");
        claim = words[3].equals("claim") ? new BufferClaim() : null;
        smallest = Integer.parseInt(words[4]);
        largest = Integer.parseInt(words[5]);
        duration = (long) (Double.parseDouble(words[6]) * 1e9);
        warmup = (long) (Double.parseDouble(words[7]) * 1e9);
        buffers = new UnsafeBuffer[Math.min(PATTERNS, (1 << 18) / largest)];
        for (int i = 0; i < buffers.length; i++) {
            buffers[i] = new UnsafeBuffer(new byte[largest]);
            buffers[i].putBytes(HEADER, NOISE, i * PATTERN_STEP, largest - HEADER);
        }
        boolean listens = words[0].equals("recv") || words[0].equals("pong");
        String folder = isIpc || listens ? words[2] : words[2] + "-sender";
        driver = isIpc && !listens ? null : launch(folder);
        driverAgent = driver == null ? null : driver.sharedAgentInvoker();
        aeron = Aeron.connect(new Aeron.Context()
                .aeronDirectoryName(folder)
                .useConductorAgentInvoker(true)
                .driverAgentInvoker(driverAgent)
                .preTouchMappedMemory(true));
    }

    private static MediaDriver launch(String folder) {
        return MediaDriver.launch(new MediaDriver.Context()
                .aeronDirectoryName(folder)
                .threadingMode(ThreadingMode.INVOKER)
                .asyncTaskExecutorThreads(0)
                .dirDeleteOnStart(true)
                .dirDeleteOnShutdown(true)
                .performStorageChecks(false)
                .termBufferSparseFile(false));
    }

    private static UnsafeBuffer noise() {
        byte[] noise = new byte[LARGEST + PATTERNS * PATTERN_STEP];
        new java.util.Random(1).nextBytes(noise);
        return new UnsafeBuffer(noise);
    }

    private static int check(int sequence, int length, int tag) {
        return (int) (((((long) length << 32) + sequence) * GOLDEN + tag) * GOLDEN >>> 32);
    }

    private int lengthOf(int sequence) {
        long mixed = sequence * GOLDEN;
        mixed = (mixed ^ mixed >>> 32) * GOLDEN;
        return smallest + (int) ((mixed >>> 32) * (largest - smallest + 1) >>> 32);
    }

    private boolean offer(ExclusivePublication publication, int sequence, int flags) {
        int pattern = sequence & (Integer.highestOneBit(buffers.length) - 1);
        int length = lengthOf(sequence);
        UnsafeBuffer buffer = buffers[pattern];
        buffer.putInt(0, sequence, ByteOrder.LITTLE_ENDIAN);
        buffer.putInt(4, pattern | flags);
        buffer.putInt(8, check(sequence, length, pattern | flags));
        if (claim == null || length > publication.maxPayloadLength()) {
            return publication.offer(buffer, 0, length) > 0;
        }
        if (publication.tryClaim(length, claim) <= 0) {
            return false;
        }
        claim.putBytes(buffer, 0, length).commit();
        return true;
    }

    private static boolean hasPattern(DirectBuffer buffer, int offset, int length, int from) {
        long differences = 0;
        int at = 0;
        for (; at + Long.BYTES <= length; at += Long.BYTES) {
            differences |= buffer.getLong(offset + at) ^ NOISE.getLong(from + at);
        }
        for (; at < length; at++) {
            differences |= buffer.getByte(offset + at) ^ NOISE.getByte(from + at);
        }
        return differences == 0;
    }

    private void take(DirectBuffer buffer, int offset, int length) {
        int sequence = buffer.getInt(offset, ByteOrder.LITTLE_ENDIAN);
        int tag = buffer.getInt(offset + 4);
        int from = (tag & (PATTERNS - 1)) * PATTERN_STEP;
        if (buffer.getInt(offset + 8) != check(sequence, length, tag) || sequence < next
                || !hasPattern(buffer, offset + HEADER, length - HEADER, from)) {
            corrupt++;
            return;
        }
        missing += sequence - next;
        next = sequence + 1;
        if ((tag & END) != 0) {
            ended = true;
        } else {
            verified++;
            bytes += length;
        }
    }

    private void drive() {
        if (driverAgent != null) {
            driverAgent.invoke();
        }
    }

    private void work() {
        drive();
        aeron.conductorAgentInvoker().invoke();
    }

    private void workUntil(BooleanSupplier condition) {
        for (long start = System.nanoTime(); !condition.getAsBoolean(); work()) {
            if (System.nanoTime() - start > PATIENCE) {
                throw new IllegalStateException("the other side does not answer");
            }
        }
    }

    private void workFor(long nanoseconds) {
        long start = System.nanoTime();
        workUntil(() -> System.nanoTime() - start > nanoseconds);
    }

    /** A group and a port for each direction, so that no socket hears the other's packets. */
    private String channel(int stream) {
        String endpoint = "239.192.0." + (2 * stream - 1) + ":" + (7600 + stream);
        return isIpc ? channel : channel + "|endpoint=" + endpoint;
    }

    private ExclusivePublication publish(int stream) {
        ExclusivePublication publication = aeron.addExclusivePublication(channel(stream), stream);
        workUntil(publication::isConnected);
        return publication;
    }

    private Subscription subscribe(int stream) {
        Subscription subscription = aeron.addSubscription(channel(stream), stream);
        workFor(5_000_000);
        return subscription;
    }

    private String end(ExclusivePublication publication, int count, String result) {
        workUntil(() -> offer(publication, count, END));
        return result;
    }

    /** Keeps the driver going until the line that says that the other side has finished. */
    private void stay() {
        workUntil(() -> {
            try {
                return System.in.available() > 0;
            } catch (IOException e) {
                return true;
            }
        });
    }

    /** Short calls, so that the JIT compiles them whole and not in the middle of a loop. */
    private int sendSome(ExclusivePublication publication, int sequence) {
        for (int i = 0; i < 256 && offer(publication, sequence, 0); i++) {
            sequence++;
        }
        drive();
        return sequence;
    }

    private String send() {
        ExclusivePublication publication = publish(DATA_STREAM);
        int sequence = 0;
        for (long start = System.nanoTime(); System.nanoTime() - start < duration; work()) {
            for (int i = 0; i < 64; i++) {
                sequence = sendSome(publication, sequence);
            }
        }
        return end(publication, sequence, "{\"messages\":" + sequence + "}");
    }

    private int poll(Subscription subscription) {
        drive();
        return subscription.poll(assembler, 1024);
    }

    /** A message through shared memory needs no driver, so a round trip does not wait for it. */
    private void pollForEcho(Subscription subscription) {
        if (!isIpc) {
            drive();
        }
        subscription.poll(assembler, 1);
    }

    private String receive() {
        Subscription subscription = subscribe(DATA_STREAM);
        System.out.println("listening");
        workUntil(() -> poll(subscription) > 0);
        long first = System.nanoTime();
        long start = first;
        long last = first;
        long uncounted = 0;
        for (long now = first; !ended && now - last < PATIENCE; now = System.nanoTime()) {
            if (poll(subscription) == 0) {
                aeron.conductorAgentInvoker().invoke();
                continue;
            }
            last = System.nanoTime();
            if (last - first < warmup) {
                start = last;
                uncounted = verified;
                bytes = 0;
            }
        }
        double seconds = (last - start) / 1e9;
        return String.format(Locale.ROOT, "{\"messages\":%d,\"missing\":%d,\"corrupt\":%d,"
                + "\"messages_per_second\":%f,\"bytes_per_second\":%f}", verified, missing, corrupt,
                (verified - uncounted) / seconds, bytes / seconds);
    }

    private long trip(ExclusivePublication publication, Subscription subscription, int sequence) {
        long start = System.nanoTime();
        while (!offer(publication, sequence, 0)) {
            work();
        }
        for (int spins = 1; next <= sequence; spins++) {
            pollForEcho(subscription);
            if (spins % 4096 == 0 && System.nanoTime() - start > PATIENCE) {
                throw new IllegalStateException("no answer");
            }
        }
        return System.nanoTime() - start;
    }

    private static long percentile(int[] trips, long count, double share) {
        int step = 0;
        for (long seen = trips[0]; seen < count * share; seen += trips[step]) {
            step++;
        }
        return (long) step * TRIP_STEP;
    }

    private String ping() {
        Subscription subscription = subscribe(REPLY_STREAM);
        ExclusivePublication publication = publish(DATA_STREAM);
        workUntil(subscription::isConnected);
        int[] trips = new int[TRIP_STEPS];
        long count = 0;
        int sequence = 0;
        long start = System.nanoTime();
        for (long age = 0; age < duration; age = System.nanoTime() - start) {
            long trip = trip(publication, subscription, sequence++);
            if (age >= warmup) {
                trips[(int) Math.min(trip / TRIP_STEP, TRIP_STEPS - 1)]++;
                count++;
            }
            aeron.conductorAgentInvoker().invoke();
        }
        return end(publication, sequence, String.format(Locale.ROOT,
                "{\"round_trip_ns\":{\"p50\":%d,\"p99\":%d,\"p99.9\":%d}}",
                percentile(trips, count, 0.5), percentile(trips, count, 0.99),
                percentile(trips, count, 0.999)));
    }

    private int answer(ExclusivePublication publication, Subscription subscription, int sequence) {
        for (int i = 0; i < IDLE_SPINS; i++) {
            pollForEcho(subscription);
            if (sequence < verified && offer(publication, sequence, 0)) {
                sequence++;
            }
        }
        return sequence;
    }

    private String pong() {
        Subscription subscription = subscribe(DATA_STREAM);
        System.out.println("listening");
        ExclusivePublication publication = publish(REPLY_STREAM);
        int sequence = 0;
        for (long start = System.nanoTime(); !ended; work()) {
            sequence = answer(publication, subscription, sequence);
            if (System.nanoTime() - start > duration + PATIENCE) {
                throw new IllegalStateException("the pings did not end");
            }
        }
        return "{}";
    }

    @Override
    public void close() {
        aeron.close();
        if (driver != null) {
            driver.close();
        }
    }

    private String run(String mode) {
        switch (mode) {
        case "send":
            return send();
        case "recv":
            return receive();
        case "ping":
            return ping();
        default:
            return pong();
        }
    }

    public static void main(String[] arguments) throws IOException {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            if (line.isEmpty()) {
                continue;
            }
            String[] words = line.split(" ");
            try (AeronPerf perf = new AeronPerf(words)) {
                System.out.println(perf.run(words[0]));
                perf.stay();
            }
            System.out.println("closed");
        }
    }
}
