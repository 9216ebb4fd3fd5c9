import java.nio.ByteBuffer;
import java.util.stream.IntStream;

/** A thread pool, native buffers, a child process, and the faults that the JVM handles itself. */
public class Work {
    static int churn(int sum) {
        ByteBuffer bytes = ByteBuffer.allocateDirect(8 << 20);
        for (int i = 0; i < bytes.capacity(); i++)
            sum = sum * 31 + bytes.get(i);
        return sum;
    }

    static int descend(int depth) {
        return descend(depth + 1) + 1;
    }

    public static void main(String[] words) throws Exception {
        System.out.println(IntStream.range(0, 4).parallel().map(Work::churn).sum());
        try {
            descend(0);
        } catch (StackOverflowError error) {
            System.out.println("overflow");
        }
        System.out.println(new ProcessBuilder("echo", "child").inheritIO().start().waitFor());
    }
}
