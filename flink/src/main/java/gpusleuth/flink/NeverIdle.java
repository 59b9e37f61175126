package gpusleuth.flink;

import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.runtime.watermarkstatus.WatermarkStatus;

/**
 * Passes on all but idleness. After the whole topic was silent, the first task to wake would otherwise close the jobs'
 * periods before the other tasks' parts came. None can stall the rest, since all get the same watermarks.
 */
final class NeverIdle extends AbstractStreamOperator<Keyed> implements OneInputStreamOperator<Keyed, Keyed> {
  private static final long serialVersionUID = 1;

  @Override
  public void processElement(StreamRecord<Keyed> element) {
    output.collect(element);
  }

  @Override
  public void processWatermarkStatus(WatermarkStatus status) {
    // Dropped.
  }
}
