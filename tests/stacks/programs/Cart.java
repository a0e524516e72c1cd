import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

public class Cart {
    static final List<Object> kept = new ArrayList<>();

    static void fill() {
        kept.add(ByteBuffer.allocateDirect(4008));
    }

    static int spin(int count) {
        int sum = 0;
        for (int i = 0; i < count; i++)
            sum = sum * 31 + (i ^ sum >> 3);
        return sum;
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 10000; i++) {
            fill();
            kept.add(spin(20000));
        }
        System.out.println("/tmp/perf-" + ProcessHandle.current().pid() + ".map");
    }
}
