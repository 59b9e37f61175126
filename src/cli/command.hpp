#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "formats/settings/exporter_config.hpp"

namespace gpusleuth {

inline constexpr int kExitError = 3;

struct Flag {
  enum class Use : uint8_t {
    works,
    ignored,  // dcgm-exporter's, with no meaning here: accepted with a notice
    refused,  // dcgm-exporter's, for something we lack: ignoring it would do harm
  };

  std::string_view name;
  std::string_view alias;
  std::string_view variables;   // separated by blanks; the first that is set counts
  std::string_view value_name;  // empty for a switch
  std::string_view help;        // where it is ignored the reason, and where it is refused what it asks for
  Use use = Use::works;
  std::string_view neutral{};  // upstream's default, which asks for nothing
  bool repeats = false;        // values are joined by commas

  [[nodiscard]] bool is_switch() const { return value_name.empty(); }

  // Longer aliases are dcgm-exporter's, and work without being offered.
  [[nodiscard]] bool has_letter() const { return alias.size() == 1; }
};

// By long name. A flag overrides its variables.
using Options = std::map<std::string, OptionValue, std::less<>>;

struct Invocation;

struct Command {
  std::string_view name;
  std::string_view summary;  // empty for one that is internal, and not listed
  std::string_view footer;
  std::span<const Flag> flags;
  Result<int> (*run)(const Invocation&);  // gives the exit status
  std::string_view operands{};            // what its paths mean; empty if it takes none
  bool takes_a_command = false;           // then our flags end at the first operand

  [[nodiscard]] std::string_view operand_name() const { return takes_a_command ? "COMMAND" : "PATH"; }

  // As --help shows them.
  [[nodiscard]] std::vector<Flag> listed_flags() const {
    std::vector<Flag> listed(flags.begin(), flags.end());
    std::erase_if(listed, [](const Flag& flag) { return flag.use != Flag::Use::works; });
    listed.push_back({"help", "h", "", "", "Print the command's help"});
    return listed;
  }
};

struct Invocation {
  Options options;
  std::vector<std::string> operands;
  std::span<const Command> commands{};  // all of the program's
};

Command serve_command();
Command top_command();
Command doctor_command();
Command collect_command();
Command job_command();
Command analyze_command();
Command compare_command();
Command fleet_command();
Command controller_command();
Command gpu_helper_command();
Command gpu_load_command();
Command gpu_probe_command();
Command reference_command();

// For a command that takes no operands, and ends with 0 unless it fails.
template <Status (*work)(const Options&)>
Result<int> with_options(const Invocation& call) {
  return work(call.options).map([] { return 0; });
}

// Empty if the option is not set.
inline std::string option_text(const Options& options, std::string_view name) {
  const auto found = options.find(name);
  if (found == options.end()) {
    return "";
  }
  return found->second.text;
}

}  // namespace gpusleuth
