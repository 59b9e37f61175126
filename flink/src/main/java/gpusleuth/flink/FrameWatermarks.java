package gpusleuth.flink;

import java.time.Duration;
import org.apache.flink.api.common.eventtime.WatermarkGenerator;
import org.apache.flink.api.common.eventtime.WatermarkOutput;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;

/** A partition's watermark. Rejected records neither move it nor keep the partition from going idle. */
final class FrameWatermarks implements WatermarkGenerator<Arrival> {
  // In a backlog, what one partition is read ahead of the slowest has to wait in Flink's state.
  private static final Duration MAX_LEAD = Duration.ofMinutes(2);
  private static final Duration LEAD_CHECK = Duration.ofMillis(200);

  private final WatermarkGenerator<Arrival> usual;

  private FrameWatermarks(WatermarkGenerator<Arrival> usual) {
    this.usual = usual;
  }

  static WatermarkStrategy<Arrival> strategy(Duration maxDelay, Duration idleTimeout) {
    WatermarkStrategy<Arrival> usual =
        WatermarkStrategy.<Arrival>forBoundedOutOfOrderness(maxDelay).withIdleness(idleTimeout);
    return WatermarkStrategy
        .<Arrival>forGenerator(context -> new FrameWatermarks(usual.createWatermarkGenerator(context)))
        .withTimestampAssigner((arrival, kafkaTime) -> arrival.timeMs())
        .withWatermarkAlignment("frames", MAX_LEAD, LEAD_CHECK);
  }

  @Override
  public void onEvent(Arrival arrival, long timeMs, WatermarkOutput output) {
    if (arrival.frame() != null) {
      usual.onEvent(arrival, arrival.progressMs(), output);
    }
  }

  @Override
  public void onPeriodicEmit(WatermarkOutput output) {
    usual.onPeriodicEmit(output);
  }
}
