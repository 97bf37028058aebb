/** Spends nearly all its time in `hot`, which `main` calls. */
public class Loop {
    static long hot(int rounds) {
        long x = 1;
        for (int i = 0; i < rounds; i++) x = x * 6364136223846793005L + (x >>> 29);
        return x;
    }

    public static void main(String[] arguments) {
        long sum = 0;
        for (int i = 0; i < 2000; i++) sum += hot(1000000);
        System.out.println(sum);
    }
}
