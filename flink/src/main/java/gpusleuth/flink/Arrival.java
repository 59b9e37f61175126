package gpusleuth.flink;

/**
 * One record of the frames topic, which is either a frame or rejected.
 *
 * @param timeMs the frame's own time
 * @param progressMs how far the frame shows time to have come: its own time, unless its host's clock is ahead
 */
public record Arrival(Keyed frame, long timeMs, long progressMs, Rejected rejected) {}
