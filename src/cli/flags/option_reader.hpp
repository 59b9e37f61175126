#pragma once

#include <string>

#include "base/text.hpp"
#include "cli/command.hpp"
#include "client/url.hpp"
#include "formats/settings/option_values.hpp"

namespace gpusleuth {

// Parses options into variables, and remembers the first error, so that a caller can read many and check status() once.
// The options must outlive it.
class OptionReader {
 public:
  explicit OptionReader(const Options& options) : options_(options) {}

  // If the option is set and not empty, assigns `parse(text)` to `target`. The parser returns a Result. After an error,
  // it does nothing.
  template <class Target, class Parser>
  void read(std::string_view name, Target& target, Parser parse) {
    const auto found = options_.find(name);
    if (!status_ || found == options_.end() || found->second.text.empty()) {
      return;
    }
    if (auto value = parse(found->second.text)) {
      target = std::move(*value);
    } else {
      status_ = fail_at(found->second.origin, value.error());
    }
  }

  // The first error, which names the flag or variable that the bad value came from.
  [[nodiscard]] const Status& status() const { return status_; }

 private:
  const Options& options_;
  Status status_;
};

// Accepts a duration such as "500ms" or "5m". A bare number is in seconds.
Result<Duration> parse_seconds(std::string_view text);
Result<unsigned> parse_count(std::string_view text);
// Accepts a folder that can be read, and returns its real path.
Result<std::string> parse_root(const std::string& text);
// Splits a list at commas. A list from the configuration file has one item on each line instead.
Result<std::vector<std::string>> parse_list(std::string_view text);

// Accepts a URL, HOST:PORT, or a host alone, for which it assumes the agent's default port.
Result<Url> parse_agent_url(const std::string& address);

// Returns a parser that accepts only these words, which are separated by spaces.
inline auto one_of(std::string_view words) {
  return [words](const std::string& text) -> Result<std::string> {
    if (is_one_of(text, words)) {
      return text;
    }
    return fail("'{}' is not one of: {}", text, words);
  };
}

// The name of the node that we examine: $NODE_NAME, or else the host name under `root`, or else our own.
std::string host_name(const std::string& root);

// This machine's host name, regardless of $NODE_NAME and --root.
std::string own_host_name();

}  // namespace gpusleuth
