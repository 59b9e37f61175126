package gpusleuth.flink;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamUtils;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;
import org.apache.flink.util.OutputTag;

/** The operators that judge all hosts, or all jobs. Savepoints know them by their uids. */
record AnalysisOperators(DataStream<Keyed> records, DataStream<Keyed> parts, DataStream<Rejected> rejected) {
  private static final OutputTag<Keyed> LATE = new OutputTag<>("late", TypeInformation.of(Keyed.class));

  static AnalysisOperators of(Analyser.Level level, DataStream<Keyed> input) {
    String name = level.name().toLowerCase(Locale.ROOT);
    SingleOutputStreamOperator<Period> periods = input.keyBy(Keyed::key)
        .window(TumblingEventTimeWindows.of(Analyser.PERIOD))
        .sideOutputLateData(LATE)
        .apply(new CollectPeriod())
        .uid(name + "-periods").name(name + " periods");
    // The key stays the same, so the frames need not cross the network again.
    SingleOutputStreamOperator<Keyed> judged = DataStreamUtils.reinterpretAsKeyedStream(periods, Period::key)
        .process(new AnalysePeriod(level))
        .uid(name + "-analyser").name(name + " analyser");
    DataStream<Rejected> late = periods.getSideOutput(LATE)
        .map(keyed -> Rejected.late(level, keyed))
        .uid(name + "-late").name(name + " late");
    return new AnalysisOperators(judged, judged.getSideOutput(AnalysePeriod.PARTS),
        late.union(judged.getSideOutput(Rejected.OUTPUT)));
  }

  private static final class CollectPeriod implements WindowFunction<Keyed, Period, String, TimeWindow> {
    private static final long serialVersionUID = 1;

    @Override
    public void apply(String key, TimeWindow window, Iterable<Keyed> input, Collector<Period> out) {
      List<byte[]> values = new ArrayList<>();
      input.forEach(keyed -> values.add(keyed.value()));
      out.collect(new Period(key, window.getEnd(), values.toArray(byte[][]::new)));
    }
  }
}
