#pragma once

#include <string>

#include "base/text.hpp"
#include "cli/command.hpp"
#include "formats/settings/option_values.hpp"

namespace gpusleuth {

// Parses options into their places, and keeps the first error.
class OptionReader {
 public:
  explicit OptionReader(const Options& options) : options_(options) {}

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

  [[nodiscard]] const Status& status() const { return status_; }

 private:
  const Options& options_;
  Status status_;
};

// For the options that several commands have.
Result<Duration> parse_seconds(std::string_view text);
Result<unsigned> parse_count(std::string_view text);
Result<std::string> parse_root(const std::string& text);
// Commas part the items, except in a configuration file's list, which has a line for each.
Result<std::vector<std::string>> parse_list(std::string_view text);

// `words` are separated by blanks.
inline auto one_of(std::string_view words) {
  return [words](const std::string& text) -> Result<std::string> {
    if (is_one_of(text, words)) {
      return text;
    }
    return fail("'{}' is not one of: {}", text, words);
  };
}

// Of the node that is looked at: NODE_NAME, else the name under the root, else our own.
std::string host_name(const std::string& root);

// Whatever NODE_NAME and --root say.
std::string own_host_name();

}  // namespace gpusleuth
