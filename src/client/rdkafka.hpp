#pragma once

// librdkafka, loaded at run time so that only users of Kafka need it. Its header gives the types, and nothing is
// linked. Every function below has existed since version 1.0.

#include <librdkafka/rdkafka.h>

#include "client/kafka.hpp"

namespace gpusleuth::rdkafka {

// The functions that we call, without their prefix rd_kafka_.
#define RDKAFKA_CALLS(CALL)          \
  CALL(conf_new)                     \
  CALL(conf_destroy)                 \
  CALL(conf_set)                     \
  CALL(conf_set_opaque)              \
  CALL(conf_set_dr_msg_cb)           \
  CALL(conf_set_error_cb)            \
  CALL(conf_set_log_cb)              \
  CALL(destroy)                      \
  CALL(poll)                         \
  CALL(flush)                        \
  CALL(last_error)                   \
  CALL(err2str)                      \
  CALL(topic_new)                    \
  CALL(topic_destroy)                \
  CALL(produce)                      \
  CALL(metadata)                     \
  CALL(metadata_destroy)             \
  CALL(topic_partition_list_new)     \
  CALL(topic_partition_list_add)     \
  CALL(topic_partition_list_destroy) \
  CALL(offsets_for_times)            \
  CALL(queue_new)                    \
  CALL(queue_destroy)                \
  CALL(consume_start_queue)          \
  CALL(consume_stop)                 \
  CALL(consume_queue)                \
  CALL(message_destroy)

// Pointers to those functions.
struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is the name of a member
#define RDKAFKA_MEMBER(name) decltype(&rd_kafka_##name) name = nullptr;
  RDKAFKA_CALLS(RDKAFKA_MEMBER)
#undef RDKAFKA_MEMBER
  decltype(&rd_kafka_new) make_client = nullptr;
};

// What the producer and the reader have in common: the library, a client and its topic.
class Session {
 public:
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // Loads the library and creates the client, without waiting for a broker. The user's properties override `defaults`.
  // It fails if the library is missing or refuses a property.
  Status start(rd_kafka_type_t kind, const KafkaSettings& settings,
               std::vector<std::pair<std::string, std::string>> defaults);

 protected:
  Session() = default;
  virtual ~Session();

  // librdkafka calls these from within poll() and flush(), on the caller's thread.
  virtual void on_delivery(rd_kafka_resp_err_t /*error*/) {}
  virtual void on_error(const std::string& reason) = 0;

  Api api;
  rd_kafka_t* client = nullptr;
  rd_kafka_topic_t* topic = nullptr;
};

}  // namespace gpusleuth::rdkafka
