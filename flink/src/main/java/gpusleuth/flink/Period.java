package gpusleuth.flink;

/** All that one host or job has in the period that ends at endMs. */
public record Period(String key, long endMs, byte[][] input) {}
