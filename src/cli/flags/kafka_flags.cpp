#include "cli/flags/kafka_flags.hpp"

#include "base/files.hpp"
#include "base/strings/unicode.hpp"
#include "base/text.hpp"

namespace gpusleuth {
namespace {

bool is_property(std::string_view text) {
  const std::string_view key = trim(cut(text, "=").first);
  return contains(text, "=") && !key.empty() &&
         key.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._") == std::string_view::npos;
}

void add_property(std::string_view text, KafkaSettings& settings) {
  const auto [key, value] = cut(text, "=");
  settings.properties.emplace_back(trim(key), trim(value));
}

// An error never quotes a line, which may hold a password.
Status read_properties(const std::string& path, KafkaSettings& settings) {
  return read_file(path, size_t{1} << 20U).and_then([&](const std::string& bytes) -> Status {
    const std::string text = decode_saved_text(bytes);
    size_t number = 0;
    for (const std::string_view line : split_lines(text)) {
      ++number;
      if (trim(line).empty() || trim(line).starts_with('#')) {
        continue;
      }
      if (!is_property(line)) {
        return fail("{}:{}: the line is not KEY=VALUE", path, number);
      }
      add_property(line, settings);
    }
    return {};
  });
}

}  // namespace

Result<KafkaSettings> read_kafka_settings(const Options& options, std::string_view default_topic) {
  KafkaSettings settings{option_text(options, "kafka"), option_text(options, "kafka-topic")};
  const std::string listed = option_text(options, "kafka-option");
  if (settings.brokers.empty()) {
    if (settings.topic.empty() && listed.empty()) {
      return Result<KafkaSettings>(settings);
    }
    return fail("--kafka-topic and --kafka-option go with --kafka");
  }
  if (settings.topic.empty()) {
    settings.topic = default_topic;
  }
  if (const std::string path = option_text(options, "kafka-config"); !path.empty()) {
    if (const Status read = read_properties(path, settings); !read) {
      return fail_at("--kafka-config", read.error());
    }
  }
  if (listed.empty()) {
    return settings;
  }
  // Repeats arrive joined by commas, and a value may have commas of its own.
  const size_t from_file = settings.properties.size();
  for (const std::string_view piece : split(listed, ',')) {
    if (is_property(piece)) {
      add_property(piece, settings);
    } else if (settings.properties.size() > from_file) {
      settings.properties.back().second.append(",").append(piece);
    } else {
      return fail("--kafka-option takes KEY=VALUE");
    }
  }
  return settings;
}

}  // namespace gpusleuth
