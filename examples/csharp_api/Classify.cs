// Compiles a classifier to classifier.elf, runs that, and prints the best class and its score for each sample in a
// file of raw floats.
//
//   mcs Classify.cs /usr/share/onnx2rv/Onnx2rv.cs
//   mono Classify.exe model.onnx images.raw --march rv32imac
using System;
using System.IO;
using System.Linq;
using Onnx2rv;

static class Classify
{
    static int Main(string[] arguments)
    {
        if (arguments.Length < 2)
        {
            Console.Error.WriteLine($"usage: Classify MODEL SAMPLES [OPTION...], with onnx2rv {Compiler.Version}");
            return (int)Status.UsageError;
        }
        try
        {
            Report compiled = Compiler.Compile(arguments[0], "classifier.elf", arguments.Skip(2).ToArray());
            foreach (string note in compiled.Notes) Console.Error.WriteLine($"note: {note}");
            using (var runner = new Runner("classifier.elf")) PrintClasses(runner, File.ReadAllBytes(arguments[1]));
            return 0;
        }
        catch (Onnx2rvException error)
        {
            Console.Error.WriteLine($"error: {error.Message}");
            return (int)error.Status;
        }
    }

    static void PrintClasses(Runner runner, byte[] samples)
    {
        Tensor input = runner.GetInputs()[0];
        var sample = new float[input.Shape.Aggregate(1L, (count, extent) => count * extent)];
        int bytes = Buffer.ByteLength(sample);
        for (int start = 0; start + bytes <= samples.Length; start += bytes)
        {
            Buffer.BlockCopy(samples, start, sample, 0, bytes);
            runner.SetInput(input.Name, input.Shape, sample);
            foreach (string warning in runner.Run().Warnings) Console.Error.WriteLine($"warning: {warning}");
            float[] scores = runner.GetOutputs()[0].Values<float>();
            Console.WriteLine(FormattableString.Invariant($"{Array.IndexOf(scores, scores.Max())} {scores.Max():F4}"));
        }
    }
}
