#include "fleet/stream.hpp"

#include <algorithm>

#include "fleet/stream/streams.hpp"

namespace gpusleuth::fleet {
namespace {

RecordSink writing_to(Step& step) {
  return [&step](const Record& record) { step.records.push_back({record.key(), write_record(record)}); };
}

// `take` gets the stream if there is input that is not late.
template <class Stream>
Result<Step> advance(std::string_view key, std::string_view state, bool has_input, int64_t end_ms, auto observe) {
  Stream stream{std::string(key)};
  if (const Status loaded = state.empty() ? Status() : stream.load(state); !loaded) {
    return fail_at(key, loaded.error());
  }
  Step step{.late = has_input && end_ms <= stream.done_ms()};
  if (!has_input) {
    stream.catch_up(end_ms, writing_to(step));
  } else if (const Status taken = step.late ? Status() : observe(stream, step); !taken) {
    return fail_at(key, taken.error());
  }
  step.wake_ms = stream.wake_ms();
  step.state = step.wake_ms == 0 ? "" : stream.save();
  return step;
}

}  // namespace

Result<FrameHead> check_frame(std::string_view frame) {
  // A host's entities seldom change, and making them is most of the work.
  static thread_local KnownEntities known;
  static thread_local WireFrame read;  // for its room
  return decode_head(frame, read).and_then([&] { return decode_body(frame, read, known); }).map([&] {
    return FrameHead{read.host, read.time_ms};
  });
}

Result<Step> advance_host(std::string_view host, std::string_view state, std::span<const std::string_view> frames,
                          int64_t end_ms) {
  WireFrame frame;
  std::vector<std::pair<int64_t, std::string_view>> sorted;
  for (const std::string_view bytes : frames) {
    if (decode_head(bytes, frame) && frame.host == host && end_of_period(frame.time_ms) == end_ms) {
      sorted.emplace_back(frame.time_ms, bytes);
    }
  }
  std::ranges::sort(sorted);
  return advance<HostStream>(host, state, !sorted.empty(), end_ms, [&](HostStream& stream, Step& step) {
    const RecordSink sink = writing_to(step);
    for (const auto& timed : sorted) {
      const std::string_view bytes = timed.second;
      if (stream.is_new(timed.first) && decode_head(bytes, frame) && stream.read_body(bytes, frame)) {
        stream.observe(frame, sink);
      }
    }
    if (stream.open_end_ms() != 0) {
      for (const auto& [team, share] : stream.close(sink)) {
        step.shares.push_back({team, encode_share(share)});
      }
    }
    return Status();
  });
}

Result<Step> advance_job(std::string_view job, std::string_view state, std::span<const std::string_view> shares,
                         int64_t end_ms) {
  return advance<JobStream>(job, state, !shares.empty(), end_ms, [&](JobStream& stream, Step& step) -> Status {
    std::vector<Share> all;
    for (const std::string_view bytes : shares) {
      auto share = decode_share(bytes);
      if (!share) {
        return fail(share.error());
      }
      all.push_back(std::move(*share));
    }
    stream.observe(std::move(all), end_ms, writing_to(step));
    return {};
  });
}

}  // namespace gpusleuth::fleet
