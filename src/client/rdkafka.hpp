#pragma once

// What we use of librdkafka's ABI, which has been the same since its version 1.0.

#include <cstdint>

#include "client/kafka.hpp"

namespace gpusleuth::rdkafka {

struct Conf;
struct Client;
struct Topic;
struct Queue;

inline constexpr int kProducer = 0;
inline constexpr int kConsumer = 1;
inline constexpr int kCopy = 2;
inline constexpr int kEndOfPartition = -191;
inline constexpr int kAllBrokersDown = -187;
inline constexpr int kQueueFull = -184;

struct Message {
  int error;
  Topic* topic;
  int32_t partition;
  const char* payload;
  size_t length;
};

struct TopicMetadata {
  char* name;
  int partition_count;
  void* partitions;
  int error;
};

struct Metadata {
  int broker_count;
  void* brokers;
  int topic_count;
  TopicMetadata* topics;
};

struct Place {
  char* topic;
  int32_t partition;
  int64_t offset;
  void* metadata;
  size_t metadata_size;
  void* opaque;
  int error;
  void* own;
};

struct Places {
  int count;
  int capacity;
  Place* places;
};

using OnDelivery = void(Client*, const Message*, void*);
using OnError = void(Client*, int, const char*, void*);
using OnLog = void(const Client*, int, const char*, const char*);

#define RDKAFKA_CALLS(CALL)                                                                 \
  CALL(conf_new, Conf*())                                                                   \
  CALL(conf_destroy, void(Conf*))                                                           \
  CALL(conf_set, int(Conf*, const char*, const char*, char*, size_t))                       \
  CALL(conf_set_opaque, void(Conf*, void*))                                                 \
  CALL(conf_set_dr_msg_cb, void(Conf*, OnDelivery*))                                        \
  CALL(conf_set_error_cb, void(Conf*, OnError*))                                            \
  CALL(conf_set_log_cb, void(Conf*, OnLog*))                                                \
  CALL(destroy, void(Client*))                                                              \
  CALL(poll, int(Client*, int))                                                             \
  CALL(flush, int(Client*, int))                                                            \
  CALL(last_error, int())                                                                   \
  CALL(err2str, const char*(int))                                                           \
  CALL(topic_new, Topic*(Client*, const char*, void*))                                      \
  CALL(topic_destroy, void(Topic*))                                                         \
  CALL(produce, int(Topic*, int32_t, int, const void*, size_t, const void*, size_t, void*)) \
  CALL(metadata, int(Client*, int, Topic*, const Metadata**, int))                          \
  CALL(metadata_destroy, void(const Metadata*))                                             \
  CALL(topic_partition_list_new, Places*(int))                                              \
  CALL(topic_partition_list_add, Place*(Places*, const char*, int32_t))                     \
  CALL(topic_partition_list_destroy, void(Places*))                                         \
  CALL(offsets_for_times, int(Client*, Places*, int))                                       \
  CALL(queue_new, Queue*(Client*))                                                          \
  CALL(queue_destroy, void(Queue*))                                                         \
  CALL(consume_start_queue, int(Topic*, int32_t, int64_t, Queue*))                          \
  CALL(consume_stop, int(Topic*, int32_t))                                                  \
  CALL(consume_queue, Message*(Queue*, int))                                                \
  CALL(message_destroy, void(Message*))

struct Api {
#define RDKAFKA_MEMBER(name, ...) std::add_pointer_t<__VA_ARGS__> name = nullptr;
  RDKAFKA_CALLS(RDKAFKA_MEMBER)
#undef RDKAFKA_MEMBER
  Client* (*make_client)(int, Conf*, char*, size_t) = nullptr;
};

// A client and its topic.
class Session {
 public:
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // The user's properties come after the defaults.
  Status start(int kind, const KafkaSettings& settings, std::vector<std::pair<std::string, std::string>> defaults);

 protected:
  Session() = default;
  virtual ~Session();

  // These are called from within poll() and flush().
  virtual void on_delivery(int /*error*/) {}
  virtual void on_error(const std::string& reason) = 0;

  Api api;
  Client* client = nullptr;
  Topic* topic = nullptr;
};

}  // namespace gpusleuth::rdkafka
