// Reads a fleet from Kafka: either the records that Flink has written, or the agents' frames, which are analysed here.

#include <algorithm>

#include "base/strings/timestamp.hpp"
#include "base/text.hpp"
#include "fleet/streaming/embedded_engine.hpp"
#include "gather/gatherer.hpp"

namespace gpusleuth::gather {
namespace {

// A record comes from each node at least every five minutes.
constexpr Duration kLongestQuiet = 7min;
constexpr Duration kLongestStall = 30s;
constexpr int64_t kLongestDelayMs = 15000;

class KafkaGatherer final : public Gatherer {
 public:
  KafkaGatherer(KafkaInputSettings settings, fleet::FleetState& fleet_state)
      : settings_(std::move(settings)),
        fleet_state_(fleet_state),
        engine_([this](const fleet::Record& record) { observe(record); }) {
    if (settings_.reads_frames) {
      fleet_state_.source = "the stream";
      fleet_state_.inputs = {{settings_.kafka.topic, {"gpusleuth-frames"}}};
    } else {
      fleet_state_.source = "Flink";
      fleet_state_.inputs = {{settings_.kafka.topic, {"gpusleuth-findings"}}};
    }
  }

  Status refresh() override {
    if (const Status status = ensure_open().and_then([&] { return read_to_end(); }); !status) {
      return fail_at(settings_.kafka.brokers, status.error());
    }
    if (!settings_.keeps_running && !newest_.empty()) {
      engine_.advance(std::ranges::max(newest_));
    }
    fleet_state_.notes.clear();
    if (rejected_ > 0) {
      fleet_state_.notes.push_back(fmt::format("{} could not be used; the first because {}",
                                               counted(static_cast<double>(rejected_), "record"), first_rejection_));
    }
    if (settings_.on_record) {
      return {};
    }
    if (fleet_state_.nodes.empty() || Clock::now() - last_record_ > kLongestQuiet) {
      return fail_for_silence();
    }
    return {};
  }

 private:
  [[nodiscard]] Status fail_for_silence() const {
    std::string_view lacking = "no findings";
    std::string_view hint = "Are the Flink job and the agents running?";
    if (settings_.reads_frames) {
      lacking = "no whole period of frames";
      hint = "Are the agents running with --kafka?";
    }
    if (rejected_ > 0) {
      hint = fleet_state_.notes.front();
    }
    double since = settings_.since;
    if (!fleet_state_.nodes.empty()) {
      since = unix_seconds() - to_seconds(Clock::now() - last_record_);
    }
    return fail("the topic {} has had {} since {}. {}", settings_.kafka.topic, lacking, rfc3339(since), hint);
  }

  Status ensure_open() {
    if (reader_) {
      return {};
    }
    return KafkaReader::open(settings_.kafka, settings_.since).map([&](std::unique_ptr<KafkaReader> reader) {
      reader_ = std::move(reader);
      newest_.assign(reader_->at_end().size(), 0);
    });
  }

  // A busy topic is never at its end in all partitions at once, so each need only have reached it.
  Status read_to_end() {
    std::vector<bool> reached = reader_->at_end();
    for (TimePoint heard = Clock::now(), began = heard;;) {
      const auto got =
          reader_->read(100ms, [&](size_t partition, std::string_view value) { observe(partition, value); });
      if (!got) {
        return fail(got.error());
      }
      std::transform(reached.begin(), reached.end(), reader_->at_end().begin(), reached.begin(), std::logical_or());
      const bool is_through = std::ranges::all_of(reached, std::identity());
      if (*got) {
        heard = Clock::now();
      }
      if (is_through && (!*got || !settings_.keeps_running || Clock::now() - began > 1s)) {
        return {};
      }
      if (Clock::now() - heard > kLongestStall) {
        return fail("the broker has sent nothing for {}", rough_duration(to_seconds(kLongestStall)));
      }
    }
  }

  void observe(size_t partition, std::string_view value) {
    last_record_ = Clock::now();
    Status accepted;
    if (settings_.reads_frames) {
      const auto now_ms = static_cast<int64_t>(unix_seconds() * 1000);
      accepted = engine_.observe(value, now_ms).map([&](int64_t time_ms) {
        const bool is_new_second = time_ms / 1000 > newest_[partition] / 1000;
        newest_[partition] = std::max(newest_[partition], time_ms);
        if (is_new_second) {
          engine_.advance(std::min(watermark(), now_ms) - kLongestDelayMs);
        }
      });
    } else if (settings_.on_record) {
      settings_.on_record(value);
    } else {
      accepted = fleet::read_record(value).map([&](fleet::Record record) { fleet_state_.observe(std::move(record)); });
    }
    if (!accepted && rejected_++ == 0) {
      first_rejection_ = accepted.error().message;
    }
  }

  // The time up to which all frames have been read. In a backlog, one partition may be hours ahead of another. Replays
  // need not keep step at all, so a run that ends at the topic's end closes no period before then.
  [[nodiscard]] int64_t watermark() const {
    int64_t time_ms = 0;
    if (settings_.keeps_running) {
      time_ms = std::ranges::max(newest_);
    }
    for (size_t partition = 0; partition < newest_.size(); ++partition) {
      if (!reader_->at_end()[partition]) {
        time_ms = std::min(time_ms, newest_[partition]);
      }
    }
    return time_ms;
  }

  void observe(const fleet::Record& record) {
    if (settings_.on_record) {
      settings_.on_record(fleet::write_record(record));
    } else {
      fleet_state_.observe(record);
    }
  }

  KafkaInputSettings settings_;
  fleet::FleetState& fleet_state_;
  fleet::EmbeddedEngine engine_;
  std::unique_ptr<KafkaReader> reader_;
  std::vector<int64_t> newest_;  // the time of each partition's newest frame, in Unix milliseconds
  TimePoint last_record_;
  size_t rejected_ = 0;
  std::string first_rejection_;
};

}  // namespace

std::unique_ptr<Gatherer> from_kafka(KafkaInputSettings settings, fleet::FleetState& fleet_state) {
  return std::make_unique<KafkaGatherer>(std::move(settings), fleet_state);
}

}  // namespace gpusleuth::gather
