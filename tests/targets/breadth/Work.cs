// Threads that a collector stops by signals, native buffers, and a fault that Mono handles itself.
using System;
using System.Linq;
using System.Runtime.InteropServices;

class Work
{
    static long Churn(int sum)
    {
        Marshal.FreeHGlobal(Marshal.AllocHGlobal(8 << 20));
        for (int i = 0; i < 200000; i++)
            sum = sum * 31 + i.ToString().Length;
        GC.Collect();
        return sum;
    }

    static void Main(string[] words)
    {
        Console.WriteLine(Enumerable.Range(0, 4).AsParallel().Select(Churn).Sum());
        try {
            Console.WriteLine(words.FirstOrDefault().Length);
        } catch (NullReferenceException) {
            Console.WriteLine("fault");
        }
    }
}
