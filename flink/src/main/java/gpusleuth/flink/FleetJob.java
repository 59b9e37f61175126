package gpusleuth.flink;

import java.util.List;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.ProcessFunction;
import org.apache.flink.util.Collector;

/** From frames to findings: first for each host, then for each job across its hosts. */
public final class FleetJob {
  // A savepoint cannot be restored with another value. This one divides evenly by many parallelisms.
  private static final int MAX_PARALLELISM = 720;
  private static final long DEFAULT_CHECKPOINT_MS = 10_000;

  private FleetJob() {}

  public static void main(String[] words) throws Exception {
    if (List.of(words).contains("--help")) {
      System.out.print(Flags.USAGE);
      return;
    }
    Flags flags = Flags.parse(words);
    StreamExecutionEnvironment environment = environment();

    SingleOutputStreamOperator<Keyed> frames = environment
        .fromSource(Topics.source(flags), FrameWatermarks.strategy(flags.maxDelay(), flags.idleTimeout()), "frames")
        .uid("frames")
        .process(new SplitRejected())
        .uid("sort").name("sort out");
    AnalysisOperators hosts = AnalysisOperators.of(Analyser.Level.HOST, frames);
    AnalysisOperators jobs = AnalysisOperators.of(Analyser.Level.JOB,
        hosts.parts().transform("shares", hosts.parts().getType(), new NeverIdle()).uid("shares"));

    hosts.records().union(jobs.records())
        .sinkTo(Topics.sink(flags, flags.findingsTopic(), "findings", Keyed::toKafka))
        .uid("findings").name("findings");
    frames.getSideOutput(Rejected.OUTPUT).union(hosts.rejected(), jobs.rejected())
        .sinkTo(Topics.sink(flags, flags.rejectedTopic(), "rejected", Rejected::toKafka))
        .uid("rejected").name("rejected");
    environment.execute("gpusleuth");
  }

  private static StreamExecutionEnvironment environment() {
    Configuration fixed = new Configuration()
        .set(PipelineOptions.MAX_PARALLELISM, MAX_PARALLELISM)
        // Kryo's bytes do not survive upgrades.
        .set(PipelineOptions.GENERIC_TYPES, false)
        // Nothing here changes an element, so none need be copied.
        .set(PipelineOptions.OBJECT_REUSE, true);
    StreamExecutionEnvironment environment = StreamExecutionEnvironment.getExecutionEnvironment(fixed);
    // Findings are committed at checkpoints, so without them none would ever show.
    if (!environment.getCheckpointConfig().isCheckpointingEnabled()) {
      environment.enableCheckpointing(DEFAULT_CHECKPOINT_MS);
    }
    return environment;
  }

  private static final class SplitRejected extends ProcessFunction<Arrival, Keyed> {
    private static final long serialVersionUID = 1;

    @Override
    public void processElement(Arrival arrival, Context context, Collector<Keyed> out) {
      if (arrival.frame() == null) {
        context.output(Rejected.OUTPUT, arrival.rejected());
      } else {
        out.collect(arrival.frame());
      }
    }
  }
}
