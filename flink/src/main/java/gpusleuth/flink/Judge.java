package gpusleuth.flink;

import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;
import org.apache.flink.util.OutputTag;

/** Takes one host or job through the analyser, period by period, and keeps its state and its wake-up. */
final class Judge extends KeyedProcessFunction<String, Period, Keyed> {
  static final OutputTag<Keyed> SHARES = new OutputTag<>("shares", TypeInformation.of(Keyed.class));

  private static final long serialVersionUID = 1;

  private final Analyser.Level level;
  private transient Analyser analyser;
  private transient ValueState<byte[]> state;
  private transient ValueState<Long> timer;

  Judge(Analyser.Level level) {
    this.level = level;
  }

  @Override
  public void open(OpenContext context) {
    analyser = new Analyser();
    state = getRuntimeContext()
        .getState(new ValueStateDescriptor<>("analyser", PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO));
    timer = getRuntimeContext().getState(new ValueStateDescriptor<>("timer", Types.LONG));
  }

  @Override
  public void processElement(Period period, Context context, Collector<Keyed> out) throws Exception {
    advance(period, context, out);
  }

  @Override
  public void onTimer(long timeMs, OnTimerContext context, Collector<Keyed> out) throws Exception {
    advance(new Period(context.getCurrentKey(), timeMs + 1, new byte[0][]), context, out);
  }

  private void advance(Period period, Context context, Collector<Keyed> out) throws Exception {
    byte[] before = state.value();
    Analyser.Step step;
    try {
      step = analyser.advance(level, period.key(), before == null ? new byte[0] : before, period.input(),
          period.endMs());
    } catch (Analyser.Refusal refusal) {
      throw new IllegalStateException("cannot go on from the saved state of " + period.key(), refusal);
    }
    // Flink forgets its watermark at a restart, so a window can open again that the analyser is done with.
    if (step.late()) {
      for (byte[] value : period.input()) {
        context.output(Rejected.OUTPUT, Rejected.late(level, new Keyed(period.key(), value)));
      }
      return;
    }
    if (step.state().length == 0) {
      state.clear();
    } else {
      state.update(step.state());
    }
    setWakeUp(step.wakeMs(), context);
    step.records().forEach(out::collect);
    step.shares().forEach(share -> context.output(SHARES, share));
  }

  /** Like a window, the timer fires at its period's last millisecond. Shares take that time, and stay in the period. */
  private void setWakeUp(long wakeMs, Context context) throws Exception {
    Long pending = timer.value();
    if (pending != null) {
      context.timerService().deleteEventTimeTimer(pending);
    }
    if (wakeMs == 0) {
      timer.clear();
    } else {
      timer.update(wakeMs - 1);
      context.timerService().registerEventTimeTimer(wakeMs - 1);
    }
  }
}
