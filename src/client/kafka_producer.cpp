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
    constexpr int kPauseMs = 50;
    api.poll(client, 0);
    sent_ += 1;
    void* payload = const_cast<char*>(value.data());  // it is copied, and not written to
    while (api.produce(topic, RD_KAFKA_PARTITION_UA, RD_KAFKA_MSG_F_COPY, payload, value.size(), key.data(), key.size(),
                       nullptr) != 0) {
      const rd_kafka_resp_err_t error = api.last_error();
      if (error != RD_KAFKA_RESP_ERR__QUEUE_FULL || !may_wait) {
        on_delivery(error);
        return;
      }
      api.poll(client, kPauseMs);
    }
  }

  void flush(Duration timeout) override { api.flush(client, static_cast<int>(timeout / 1ms)); }

  [[nodiscard]] Counts counts() const override {
    const double delivered = delivered_;
    const double dropped = dropped_;
    return {delivered, dropped, sent_ - delivered - dropped};
  }

 private:
  void on_delivery(rd_kafka_resp_err_t error) override {
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) {
      delivered_ += 1;
      return;
    }
    dropped_ += 1;
    warn(last_drop_, fmt::format("frames are dropped: {}", api.err2str(error)));
  }

  void on_error(const std::string& reason) override { warn(last_error_, reason); }

  // Logs at most once in five minutes for each `last`.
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
      ->start(RD_KAFKA_PRODUCER, settings,
              {{"queue.buffering.max.kbytes", "16384"},
               {"linger.ms", "500"},
               {"compression.type", "lz4"},
               {"max.in.flight", "1"},
               {"partitioner", "murmur2_random"}})
      .map([&]() -> std::unique_ptr<KafkaProducer> { return std::move(producer); });
}

}  // namespace gpusleuth
