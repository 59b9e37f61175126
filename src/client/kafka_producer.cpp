#include <atomic>
#include <mutex>
#include <optional>

#include "base/log.hpp"
#include "client/rdkafka.hpp"

namespace gpusleuth {
namespace {

class Producer final : public KafkaProducer, public rdkafka::Session {
 public:
  ~Producer() override = default;

  void send(std::string_view key, std::string_view value, bool may_wait) override {
    constexpr int32_t kByKey = -1;
    constexpr int kPauseMs = 50;
    api.poll(client, 0);
    sent_ += 1;
    while (api.produce(topic, kByKey, rdkafka::kCopy, value.data(), value.size(), key.data(), key.size(), nullptr) !=
           0) {
      const int error = api.last_error();
      if (error != rdkafka::kQueueFull || !may_wait) {
        on_delivery(error);
        return;
      }
      api.poll(client, kPauseMs);
    }
  }

  void flush(Duration patience) override { api.flush(client, static_cast<int>(patience / 1ms)); }

  [[nodiscard]] Counts counts() const override {
    const double delivered = delivered_;
    const double dropped = dropped_;
    return {delivered, dropped, sent_ - delivered - dropped};
  }

 private:
  void on_delivery(int error) override {
    (error == 0 ? delivered_ : dropped_) += 1;
    if (error != 0) {
      warn(last_drop_, fmt::format("frames are dropped: {}", api.err2str(error)));
    }
  }

  void on_error(const std::string& reason) override { warn(last_error_, reason); }

  void warn(std::optional<TimePoint>& last, const std::string& text) {
    const std::lock_guard lock(mutex_);
    if (!last || Clock::now() - *last > 5min) {
      last = Clock::now();
      log::warning("Kafka: {}", text);
    }
  }

  std::atomic<double> sent_ = 0;
  std::atomic<double> delivered_ = 0;
  std::atomic<double> dropped_ = 0;
  std::mutex mutex_;
  std::optional<TimePoint> last_error_;
  std::optional<TimePoint> last_drop_;
};

}  // namespace

Result<std::unique_ptr<KafkaProducer>> KafkaProducer::open(const KafkaSettings& settings) {
  auto producer = std::make_unique<Producer>();
  // One request at a time keeps a host's frames in order through retries. The partitioner is that of Java's clients.
  return producer
      ->start(rdkafka::kProducer, settings,
              {{"queue.buffering.max.kbytes", "16384"},
               {"linger.ms", "500"},
               {"compression.type", "lz4"},
               {"max.in.flight", "1"},
               {"partitioner", "murmur2_random"}})
      .map([&]() -> std::unique_ptr<KafkaProducer> { return std::move(producer); });
}

}  // namespace gpusleuth
