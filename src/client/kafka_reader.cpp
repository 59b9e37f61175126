#include <algorithm>

#include "client/rdkafka.hpp"

namespace gpusleuth {
namespace {

constexpr int kKafkaTimeoutMs = 10000;

class Reader final : public KafkaReader, public rdkafka::Session {
 public:
  Reader() = default;
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  ~Reader() override {
    for (size_t partition = 0; partition < at_end_.size(); ++partition) {
      api.consume_stop(topic, static_cast<int32_t>(partition));
    }
    if (queue_ != nullptr) {
      api.queue_destroy(queue_);
    }
  }

  Result<int> count_partitions(const std::string& name) {
    const rd_kafka_metadata_t* metadata = nullptr;
    if (const rd_kafka_resp_err_t error = api.metadata(client, 0, topic, &metadata, kKafkaTimeoutMs);
        error != RD_KAFKA_RESP_ERR_NO_ERROR) {
      return failure("no broker answers", error);
    }
    rd_kafka_metadata_topic_t about{};
    if (metadata->topic_cnt == 1) {
      about = *metadata->topics;
    }
    api.metadata_destroy(metadata);
    if (about.partition_cnt <= 0) {
      return fail("the topic {} cannot be read: {}", name, api.err2str(about.err));
    }
    return about.partition_cnt;
  }

  // Starts to read each partition at its first record from the Unix time `since` on.
  Status seek(const std::string& name, int partitions, double since) {
    const std::unique_ptr<rd_kafka_topic_partition_list_t, void (*)(rd_kafka_topic_partition_list_t*)> list(
        api.topic_partition_list_new(partitions), api.topic_partition_list_destroy);
    for (int32_t partition = 0; partition < partitions; ++partition) {
      api.topic_partition_list_add(list.get(), name.c_str(), partition)->offset =
          static_cast<int64_t>(std::max(since, 0.0) * 1000);
    }
    if (const rd_kafka_resp_err_t error = api.offsets_for_times(client, list.get(), kKafkaTimeoutMs);
        error != RD_KAFKA_RESP_ERR_NO_ERROR) {
      return failure("the topic's offsets cannot be read", error);
    }
    queue_ = api.queue_new(client);
    for (int32_t partition = 0; partition < partitions; ++partition) {
      const rd_kafka_topic_partition_t& place = list->elems[partition];
      if (place.err != RD_KAFKA_RESP_ERR_NO_ERROR) {
        return failure("a partition cannot be read", place.err);
      }
      if (api.consume_start_queue(topic, place.partition, place.offset, queue_) != 0) {
        return failure("a partition cannot be read", api.last_error());
      }
      at_end_.push_back(false);
    }
    return {};
  }

  Result<bool> read(Duration timeout, const Sink& sink) override {
    const std::unique_ptr<rd_kafka_message_t, void (*)(rd_kafka_message_t*)> message(
        api.consume_queue(queue_, static_cast<int>(timeout / 1ms)), api.message_destroy);
    if (!message) {
      api.poll(client, 0);
      return false;
    }
    const auto partition = static_cast<size_t>(message->partition);
    const bool is_at_end = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (partition >= at_end_.size() || (message->err != RD_KAFKA_RESP_ERR_NO_ERROR && !is_at_end)) {
      return failure("the topic cannot be read", message->err);
    }
    at_end_[partition] = is_at_end;
    if (!is_at_end) {
      sink(partition, {static_cast<const char*>(message->payload), message->len});
    }
    return true;
  }

  [[nodiscard]] const std::vector<bool>& at_end() const override { return at_end_; }

 private:
  void on_error(const std::string& reason) override { reason_ = reason; }

  // Prefers the error callback's text, which says more than the code does: a refused password, a bad certificate.
  Failure failure(std::string_view what, rd_kafka_resp_err_t error) {
    api.poll(client, 0);
    if (!reason_.empty()) {
      return fail("{}: {}", what, reason_);
    }
    return fail("{}: {}", what, api.err2str(error));
  }

  rd_kafka_queue_t* queue_ = nullptr;
  std::vector<bool> at_end_;
  std::string reason_;
};

}  // namespace

Result<std::unique_ptr<KafkaReader>> KafkaReader::open(const KafkaSettings& settings, double since) {
  auto reader = std::make_unique<Reader>();
  return reader
      ->start(RD_KAFKA_CONSUMER, settings,
              {{"enable.partition.eof", "true"},
               {"enable.auto.commit", "false"},
               {"isolation.level", "read_committed"},
               {"auto.offset.reset", "earliest"},
               {"fetch.wait.max.ms", "100"},
               {"fetch.error.backoff.ms", "50"}})
      .and_then([&] { return reader->count_partitions(settings.topic); })
      .and_then([&](int partitions) { return reader->seek(settings.topic, partitions, since); })
      .map([&]() -> std::unique_ptr<KafkaReader> { return std::move(reader); });
}

}  // namespace gpusleuth
