import java.nio.ByteBuffer;

public class Buffers {
    public static void main(String[] arguments) {
        long total = 0;
        for (int i = 0; i < 20000; i++)
            total += ByteBuffer.allocateDirect(4008).capacity();
        System.out.println(total);
    }
}
