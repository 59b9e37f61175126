package gpusleuth.flink;

import java.util.Objects;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;
import org.apache.flink.util.OutputTag;

/** Runs the analyser on each period of one host or job, and keeps its state and its timer in Flink. */
final class AnalysePeriod extends KeyedProcessFunction<String, Period, Keyed> {
  static final OutputTag<Keyed> PARTS = new OutputTag<>("shares", TypeInformation.of(Keyed.class));

  private static final long serialVersionUID = 1;

  private final Analyser.Level level;
  private transient Analyser analyser;
  private transient ValueState<byte[]> state;
  private transient ValueState<Long> timer;

  AnalysePeriod(Analyser.Level level) {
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
    byte[] before = Objects.requireNonNullElse(state.value(), new byte[0]);
    Analyser.StepResult step;
    try {
      step = analyser.advance(level, period.key(), before, period.input(), period.endMs());
    } catch (Analyser.BadInputException error) {
      throw new IllegalStateException("cannot continue from the saved state of " + period.key(), error);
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
    step.parts().forEach(part -> context.output(PARTS, part));
  }

  /** Like a window, the timer fires at its period's last millisecond. Parts take that time, and stay in the period. */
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
