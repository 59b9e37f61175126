#include "cli/serve/go_flags.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace gpusleuth {
namespace {

Result<Flag> find_flag(std::span<const Flag> flags, std::string_view name, std::string_view written) {
  const auto flag =
      std::ranges::find_if(flags, [&](const Flag& f) { return f.name == name || (f.alias == name && !name.empty()); });
  if (flag != flags.end()) {
    return *flag;
  }
  std::vector<std::string_view> names;
  std::ranges::transform(flags, std::back_inserter(names), &Flag::name);
  if (std::string guess = suggestion(name, names); !guess.empty()) {
    // The suggested name is its last word.
    return fail("unknown flag {}{}", written, guess.insert(guess.rfind(' ') + 1, "--"));
  }
  return fail("unknown flag {}; --help lists the flags", written);
}

std::string spell_switch(const Flag& flag, std::string_view value) {
  if (value.empty()) {
    value = "true";
  }
  return fmt::format("--{}={}", flag.name, value);
}

// `earlier` are the normalised arguments before this one.
Failure unexpected_argument(std::string_view argument, std::span<const std::string> earlier) {
  if (!earlier.empty() && earlier.back().starts_with("--") && earlier.back().ends_with("=true")) {
    return fail("unexpected argument '{}'; a switch takes its value after =, as in {}=false", argument,
                cut(earlier.back(), "=").first);
  }
  return fail("unexpected argument '{}'; this command takes only flags, which --help lists", argument);
}

}  // namespace

Result<std::vector<std::string>> normalise_flags(std::span<const std::string> arguments, std::span<const Flag> flags,
                                                 std::vector<std::string>* operands, bool ends_at_operand) {
  std::vector<std::string> normal;
  for (size_t at = 0; at < arguments.size(); ++at) {
    const std::string_view argument = arguments[at];
    const bool is_operand = argument == "-" || !argument.starts_with('-');
    const bool ends_flags = argument == "--" || (is_operand && ends_at_operand);
    if (operands != nullptr && ends_flags) {
      if (argument == "--") {
        ++at;
      }
      std::ranges::copy(arguments.subspan(at), std::back_inserter(*operands));
      break;
    }
    if (operands != nullptr && is_operand) {
      operands->emplace_back(argument);
      continue;
    }
    if (!argument.starts_with('-')) {
      return unexpected_argument(argument, normal);
    }
    const auto [written, value] = cut(argument, "=");
    const std::string_view name = written.substr(written.starts_with("--") ? 2 : 1);
    if (name == "h" || name == "help") {
      return std::vector<std::string>{"--help"};
    }
    const auto flag = find_flag(flags, name, written);
    if (!flag) {
      return fail(flag.error());
    }
    const bool has_value = contains(argument, "=");
    if (flag->is_switch()) {
      normal.push_back(spell_switch(*flag, value));
      continue;
    }
    normal.push_back(fmt::format("--{}", flag->name));
    if (has_value) {
      normal.emplace_back(value);
    } else if (++at < arguments.size()) {
      normal.push_back(arguments[at]);
    } else {
      return fail("{} needs a value ({})", written, flag->value_name);
    }
  }
  return normal;
}

}  // namespace gpusleuth
