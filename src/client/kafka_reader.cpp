#include <algorithm>

#include "client/rdkafka.hpp"

namespace gpusleuth {
namespace {

constexpr int kPatienceMs = 10000;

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
    const rdkafka::Metadata* metadata = nullptr;
    if (const int error = api.metadata(client, 0, topic, &metadata, kPatienceMs); error != 0) {
      return failure("no broker answers", error);
    }
    const rdkafka::TopicMetadata about = metadata->topic_count == 1 ? *metadata->topics : rdkafka::TopicMetadata{};
    api.metadata_destroy(metadata);
    if (about.partition_count > 0) {
      return Result<int>(about.partition_count);
    }
    return fail("the topic {} cannot be read: {}", name, api.err2str(about.error));
  }

  Status seek(const std::string& name, int partitions, double since) {
    const std::unique_ptr<rdkafka::Places, void (*)(rdkafka::Places*)> list(api.topic_partition_list_new(partitions),
                                                                            api.topic_partition_list_destroy);
    for (int32_t partition = 0; partition < partitions; ++partition) {
      api.topic_partition_list_add(list.get(), name.c_str(), partition)->offset =
          static_cast<int64_t>(std::max(since, 0.0) * 1000);
    }
    if (const int error = api.offsets_for_times(client, list.get(), kPatienceMs); error != 0) {
      return failure("the topic's offsets cannot be read", error);
    }
    queue_ = api.queue_new(client);
    for (int32_t partition = 0; partition < partitions; ++partition) {
      const rdkafka::Place& place = list->places[partition];
      if (place.error != 0 || api.consume_start_queue(topic, place.partition, place.offset, queue_) != 0) {
        return failure("a partition cannot be read", place.error != 0 ? place.error : api.last_error());
      }
      at_end_.push_back(false);
    }
    return {};
  }

  Result<bool> read(Duration patience, const Sink& sink) override {
    const std::unique_ptr<rdkafka::Message, void (*)(rdkafka::Message*)> message(
        api.consume_queue(queue_, static_cast<int>(patience / 1ms)), api.message_destroy);
    if (!message) {
      api.poll(client, 0);
      return false;
    }
    const auto partition = static_cast<size_t>(message->partition);
    if (partition >= at_end_.size() || (message->error != 0 && message->error != rdkafka::kEndOfPartition)) {
      return failure("reading fails", message->error);
    }
    at_end_[partition] = message->error != 0;
    if (message->error == 0) {
      sink(partition, {message->payload, message->length});
    }
    return true;
  }

  [[nodiscard]] const std::vector<bool>& at_end() const override { return at_end_; }

 private:
  void on_error(const std::string& reason) override { reason_ = reason; }

  // The callback knows more than the code: a refused password, a certificate.
  Failure failure(std::string_view what, int error) {
    api.poll(client, 0);
    return fail("{}: {}", what, reason_.empty() ? api.err2str(error) : reason_);
  }

  rdkafka::Queue* queue_ = nullptr;
  std::vector<bool> at_end_;
  std::string reason_;
};

}  // namespace

Result<std::unique_ptr<KafkaReader>> KafkaReader::open(const KafkaSettings& settings, double since) {
  auto reader = std::make_unique<Reader>();
  return reader
      ->start(rdkafka::kConsumer, settings,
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
