// Flink's records from Kafka; or the frames, which are then analysed here.

#include <algorithm>

#include "base/strings/timestamp.hpp"
#include "base/text.hpp"
#include "fleet/stream/stream_engine.hpp"
#include "gather/gatherer.hpp"

namespace gpusleuth::gather {
namespace {

// A record comes from each node at least every five minutes.
constexpr Duration kLongestQuiet = 7min;
constexpr Duration kLongestStall = 30s;
constexpr int64_t kLongestDelayMs = 15000;

class Stream final : public Gatherer {
 public:
  Stream(StreamSettings settings, fleet::Observations& seen)
      : settings_(std::move(settings)), seen_(seen), engine_([this](const fleet::Record& record) { observe(record); }) {
    seen_.source = settings_.of_frames ? "the stream" : "Flink";
    seen_.inputs = {{settings_.kafka.topic, {settings_.of_frames ? "gpusleuth-frames" : "gpusleuth-findings"}}};
  }

  Status look() override {
    const Status status = (reader_ ? Status() : open()).and_then([&] { return read_to_end(); });
    if (!status) {
      return fail_at(settings_.kafka.brokers, status.error());
    }
    if (!settings_.goes_on && !newest_.empty()) {
      engine_.advance(std::ranges::max(newest_));
    }
    seen_.notes.assign(rejected_ > 0 ? 1 : 0,
                       fmt::format("{} could not be used; the first because {}",
                                   counted(static_cast<double>(rejected_), "record"), first_rejection_));
    if (settings_.on_record) {
      return {};
    }
    if (seen_.nodes.empty() || Clock::now() - last_record_ > kLongestQuiet) {
      return fail(
          "the topic {} has had {} since {}. {}", settings_.kafka.topic,
          settings_.of_frames ? "no whole period of frames" : "no findings",
          rfc3339(seen_.nodes.empty() ? settings_.since : unix_seconds() - to_seconds(Clock::now() - last_record_)),
          rejected_ > 0
              ? seen_.notes.front()
              : (settings_.of_frames ? "Do the agents run with --kafka?" : "Do the Flink job and the agents run?"));
    }
    return {};
  }

 private:
  Status open() {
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
      if (is_through && (!*got || !settings_.goes_on || Clock::now() - began > 1s)) {
        return {};
      }
      if (Clock::now() - heard > kLongestStall) {
        return fail("the broker has sent nothing for {}", rough_duration(to_seconds(kLongestStall)));
      }
    }
  }

  void observe(size_t partition, std::string_view value) {
    last_record_ = Clock::now();
    Status taken;
    if (settings_.of_frames) {
      const auto now_ms = static_cast<int64_t>(unix_seconds() * 1000);
      taken = engine_.observe(value, now_ms).map([&](int64_t time_ms) {
        const bool is_new_second = time_ms / 1000 > newest_[partition] / 1000;
        newest_[partition] = std::max(newest_[partition], time_ms);
        if (is_new_second) {
          engine_.advance(std::min(watermark(), now_ms) - kLongestDelayMs);
        }
      });
    } else if (settings_.on_record) {
      settings_.on_record(value);
    } else {
      taken = fleet::read_record(value).map([&](fleet::Record record) { seen_.observe(std::move(record)); });
    }
    if (!taken && rejected_++ == 0) {
      first_rejection_ = taken.error().message;
    }
  }

  // While a backlog is read, one partition may be hours ahead of another. Replays need not keep step at all, so a look
  // that ends waits for its end.
  [[nodiscard]] int64_t watermark() const {
    int64_t time_ms = settings_.goes_on ? std::ranges::max(newest_) : 0;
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
      seen_.observe(record);
    }
  }

  StreamSettings settings_;
  fleet::Observations& seen_;
  fleet::StreamEngine engine_;
  std::unique_ptr<KafkaReader> reader_;
  std::vector<int64_t> newest_;  // by partition
  TimePoint last_record_;
  size_t rejected_ = 0;
  std::string first_rejection_;
};

}  // namespace

std::unique_ptr<Gatherer> from_kafka(StreamSettings settings, fleet::Observations& seen) {
  return std::make_unique<Stream>(std::move(settings), seen);
}

}  // namespace gpusleuth::gather
