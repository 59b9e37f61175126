#pragma once

// The flags for Kafka, which serve and fleet share.

#include "cli/command.hpp"
#include "client/kafka.hpp"

namespace gpusleuth {

inline constexpr std::string_view kFramesTopic = "gpusleuth.frames";
inline constexpr std::string_view kFindingsTopic = "gpusleuth.findings";

// clang-format off
inline constexpr Flag kKafkaOptionFlag{"kafka-option", "", "", "KEY=VALUE", "A setting of librdkafka, such as security.protocol=ssl; may repeat", Flag::Use::works, "", true};
inline constexpr Flag kKafkaConfigFlag{"kafka-config", "", "GPUSLEUTH_KAFKA_CONFIG", "FILE", "Such settings, one a line, so that a password stays off the command line"};
// clang-format on

// Without brokers where --kafka is not given.
Result<KafkaSettings> read_kafka_settings(const Options& options, std::string_view default_topic);

}  // namespace gpusleuth
