#include "fleet/streaming/flink_calls.hpp"

#include <algorithm>

#include "fleet/streaming/monitors.hpp"

namespace gpusleuth::fleet {
namespace {

RecordSink writing_to(StepResult& step) {
  return [&step](const Record& record) { step.records.push_back({record.key(), write_record(record)}); };
}

// Restores the key's monitor, runs one period, and saves it again. `observe` is called only for input that is not late.
template <class Monitor>
Result<StepResult> advance(std::string_view key, std::string_view state, bool has_input, int64_t end_ms, auto observe) {
  Monitor monitor{std::string(key)};
  if (!state.empty()) {
    if (const Status loaded = monitor.load(state); !loaded) {
      return fail_at(key, loaded.error());
    }
  }
  StepResult step{.late = has_input && end_ms <= monitor.done_ms()};
  if (!has_input) {
    monitor.catch_up(end_ms, writing_to(step));
  } else if (!step.late) {
    if (const Status observed = observe(monitor, step); !observed) {
      return fail_at(key, observed.error());
    }
  }
  step.wake_ms = monitor.wake_ms();
  if (step.wake_ms != 0) {
    step.state = monitor.save();
  }
  return step;
}

}  // namespace

Result<FrameHead> check_frame(std::string_view frame) {
  // A host's entities seldom change, and making them is most of the work.
  static thread_local KnownEntities known;
  static thread_local WireFrame read;  // kept so that its buffers are reused
  return decode_head(frame, read).and_then([&] { return decode_body(frame, read, known); }).map([&] {
    return FrameHead{read.host, read.time_ms};
  });
}

Result<StepResult> advance_host(std::string_view host, std::string_view state, std::span<const std::string_view> frames,
                                int64_t end_ms) {
  WireFrame frame;
  std::vector<std::pair<int64_t, std::string_view>> sorted;
  for (const std::string_view bytes : frames) {
    if (decode_head(bytes, frame) && frame.host == host && end_of_period(frame.time_ms) == end_ms) {
      sorted.emplace_back(frame.time_ms, bytes);
    }
  }
  std::ranges::sort(sorted);
  return advance<HostMonitor>(host, state, !sorted.empty(), end_ms, [&](HostMonitor& monitor, StepResult& step) {
    const RecordSink sink = writing_to(step);
    for (const auto& timed : sorted) {
      const std::string_view bytes = timed.second;
      if (monitor.is_new(timed.first) && decode_head(bytes, frame) && monitor.read_body(bytes, frame)) {
        monitor.observe(frame, sink);
      }
    }
    if (monitor.open_end_ms() != 0) {
      for (const auto& [job_step, part] : monitor.close(sink)) {
        step.parts.push_back({job_step, encode_job_part(part)});
      }
    }
    return Status();
  });
}

Result<StepResult> advance_job(std::string_view job, std::string_view state, std::span<const std::string_view> parts,
                               int64_t end_ms) {
  return advance<JobMonitor>(job, state, !parts.empty(), end_ms, [&](JobMonitor& monitor, StepResult& step) -> Status {
    std::vector<JobPart> all;
    for (const std::string_view bytes : parts) {
      auto part = decode_job_part(bytes);
      if (!part) {
        return fail(part.error());
      }
      all.push_back(std::move(*part));
    }
    monitor.observe(std::move(all), end_ms, writing_to(step));
    return {};
  });
}

}  // namespace gpusleuth::fleet
