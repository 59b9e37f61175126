#pragma once

// The flags for Kafka, which serve and fleet share.

#include "cli/command.hpp"
#include "client/kafka.hpp"

namespace gpusleuth {

inline constexpr std::string_view kFramesTopic = "gpusleuth.frames";
inline constexpr std::string_view kFindingsTopic = "gpusleuth.findings";

// clang-format off
inline constexpr Flag kKafkaOptionFlag{"kafka-option", "", "", "KEY=VALUE", "A librdkafka setting, such as security.protocol=ssl; may be repeated", Flag::Use::works, "", true};
inline constexpr Flag kKafkaConfigFlag{"kafka-config", "", "GPUSLEUTH_KAFKA_CONFIG", "FILE", "A file of librdkafka settings, one on each line. Use it to keep a password off the command line"};
// clang-format on

// The result has no brokers if --kafka is not given. No error quotes a setting, since it may hold a password.
Result<KafkaSettings> read_kafka_settings(const Options& options, std::string_view default_topic);

}  // namespace gpusleuth
