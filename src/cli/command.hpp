#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "formats/settings/exporter_config.hpp"

namespace gpusleuth {

// The exit status for bad usage, and for any error that keeps a command from giving its answer.
inline constexpr int kExitError = 3;

// One row of a command's flag table. Parsing, --help, the man page and the shell completions all come from these rows.
struct Flag {
  enum class Use : uint8_t {
    works,
    ignored,  // a flag of dcgm-exporter that has no meaning here; it is accepted with a notice
    refused,  // a flag of dcgm-exporter for a feature that we lack, and that would be harmful to ignore
  };

  std::string_view name;        // without dashes
  std::string_view alias;       // a short name, or empty
  std::string_view variables;   // environment variables, separated by spaces; the first that is set counts
  std::string_view value_name;  // empty for a switch
  std::string_view help;        // for an ignored flag, why it has no effect; for a refused one, what it asks for
  Use use = Use::works;
  std::string_view neutral{};  // dcgm-exporter's default value, which is accepted even for a refused flag
  bool repeats = false;        // it may be given several times, and its values are joined by commas

  [[nodiscard]] bool is_switch() const { return value_name.empty(); }

  // Longer aliases are dcgm-exporter's, and work without being offered.
  [[nodiscard]] bool has_letter() const { return alias.size() == 1; }
};

// Concatenates flag tables at compile time, so that commands can share groups of flags.
template <size_t... counts>
consteval auto join_flags(const std::array<Flag, counts>&... tables) {
  std::array<Flag, (counts + ...)> all{};
  auto end = all.begin();
  ((end = std::ranges::copy(tables, end).out), ...);
  return all;
}

// The flags that the user has set, by long name. A flag overrides its environment variables.
using Options = std::map<std::string, OptionValue, std::less<>>;

struct Invocation;

// A subcommand of the program, such as `doctor`. Its views point to constants.
struct Command {
  std::string_view name;
  std::string_view summary;  // empty for one that is internal, and not listed
  std::string_view footer;   // the end of its --help, with the examples
  std::span<const Flag> flags;
  Result<int> (*run)(const Invocation&);  // returns the exit status; main() prints an error and exits with kExitError
  std::string_view operands{};            // the help for its positional arguments; empty if it takes none
  bool takes_a_command = false;           // its operands are a command line, so our flags end at the first of them

  [[nodiscard]] std::string_view operand_name() const { return takes_a_command ? "COMMAND" : "PATH"; }

  // The flags that are documented, --help included.
  [[nodiscard]] std::vector<Flag> listed_flags() const {
    std::vector<Flag> listed(flags.begin(), flags.end());
    std::erase_if(listed, [](const Flag& flag) { return flag.use != Flag::Use::works; });
    listed.push_back({"help", "h", "", "", "Print the command's help"});
    return listed;
  }
};

// The parsed command line that a command runs with.
struct Invocation {
  Options options;
  std::vector<std::string> operands;
  std::span<const Command> commands{};  // all commands of the program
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

// Adapts a function to Command::run, for a command that takes no operands and exits with 0 unless it fails.
template <Status (*work)(const Options&)>
Result<int> with_options(const Invocation& call) {
  return work(call.options).map([] { return 0; });
}

// The option's value as the user wrote it. It is empty if the option is not set.
inline std::string option_text(const Options& options, std::string_view name) {
  const auto found = options.find(name);
  if (found == options.end()) {
    return "";
  }
  return found->second.text;
}

}  // namespace gpusleuth
