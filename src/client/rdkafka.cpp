#include "client/rdkafka.hpp"

#include <array>

#include "base/log.hpp"
#include "base/system/shared_library.hpp"

namespace gpusleuth::rdkafka {
namespace {

Result<Api> load_api() {
  const auto library = SharedLibrary::load({"librdkafka.so.1"});
  if (!library) {
    return fail("Kafka needs librdkafka (Debian and Ubuntu: librdkafka1; Red Hat: librdkafka): {}",
                library.error().message);
  }
  Api api;
  std::string missing;
  const auto find = [&]<class Function>(Function*& call, const char* name) {
    call = library->find<Function>(name);
    if (call == nullptr) {
      missing = name;
    }
  };
#define RDKAFKA_FIND(name) find(api.name, "rd_kafka_" #name);
  RDKAFKA_CALLS(RDKAFKA_FIND)
#undef RDKAFKA_FIND
  find(api.make_client, "rd_kafka_new");
  if (missing.empty()) {
    return api;
  }
  return fail("this librdkafka is too old: it lacks {}", missing);
}

}  // namespace

Status Session::start(rd_kafka_type_t kind, const KafkaSettings& settings,
                      std::vector<std::pair<std::string, std::string>> defaults) {
  const auto loaded = load_api();
  if (!loaded) {
    return fail(loaded.error());
  }
  api = *loaded;
  defaults.insert(defaults.end(), {{"client.id", "gpusleuth"}, {"log.connection.close", "false"}});
  defaults.insert(defaults.end(), settings.properties.begin(), settings.properties.end());
  defaults.emplace_back("bootstrap.servers", settings.brokers);

  std::array<char, 512> why{};
  rd_kafka_conf_t* conf = api.conf_new();
  for (const auto& [key, value] : defaults) {
    if (api.conf_set(conf, key.c_str(), value.c_str(), why.data(), why.size()) != RD_KAFKA_CONF_OK) {
      api.conf_destroy(conf);
      return fail("librdkafka refuses a setting: {}", why.data());
    }
  }
  api.conf_set_opaque(conf, this);
  api.conf_set_log_cb(conf, [](const rd_kafka_t* /*client*/, int /*level*/, const char* facility, const char* text) {
    log::debug("librdkafka: {}: {}", facility, text);
  });
  api.conf_set_error_cb(conf, [](rd_kafka_t* /*client*/, int error, const char* reason, void* self) {
    if (error != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
      static_cast<Session*>(self)->on_error(reason);
    }
  });
  if (kind == RD_KAFKA_PRODUCER) {
    api.conf_set_dr_msg_cb(conf, [](rd_kafka_t* /*client*/, const rd_kafka_message_t* message, void* self) {
      static_cast<Session*>(self)->on_delivery(message->err);
    });
  }
  client = api.make_client(kind, conf, why.data(), why.size());
  if (client == nullptr) {
    api.conf_destroy(conf);
    return fail("librdkafka cannot start: {}", why.data());
  }
  topic = api.topic_new(client, settings.topic.c_str(), nullptr);
  if (topic == nullptr) {
    return fail("the topic {}: {}", settings.topic, api.err2str(api.last_error()));
  }
  return {};
}

Session::~Session() {
  if (topic != nullptr) {
    api.topic_destroy(topic);
  }
  if (client != nullptr) {
    api.destroy(client);
  }
}

}  // namespace gpusleuth::rdkafka
