import java.lang.reflect.Field;

// The JVM turns null dereferences in compiled code into exceptions by catching SIGSEGV.
// Arguments: "crash" or "recover", and perhaps a library to load first.
public class Faults {
    static int length(int[] array) {
        return array.length;
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments.length > 1)
            System.load(arguments[1]);
        int caught = 0;
        int[] array = {1};
        for (int i = 1; i <= 3000000; i++) {
            try {
                length(i % 100000 == 0 ? null : array);
            } catch (NullPointerException e) {
                caught++;
            }
        }
        System.gc();
        System.out.println("caught " + caught);
        if (arguments[0].equals("crash")) {
            Field field = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
            field.setAccessible(true);
            ((sun.misc.Unsafe) field.get(null)).putAddress(0, 0);
        }
    }
}
