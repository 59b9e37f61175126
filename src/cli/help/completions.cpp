#include "cli/help/completions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <vector>

#include "base/text.hpp"

namespace gpusleuth {
namespace {

bool takes_file(const Flag& flag) { return is_one_of(flag.value_name, "FILE PROGRAM"); }
bool takes_folder(const Flag& flag) { return flag.value_name == "DIR"; }

std::string with_backslashes(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char c : text) {
    if (special.find(c) != std::string_view::npos) {
      escaped += "\\";
    }
    escaped += c;
  }
  return escaped;
}

std::string names_of(std::span<const Command> commands, std::string_view separator) {
  std::vector<std::string_view> names;
  std::ranges::transform(commands, std::back_inserter(names), &Command::name);
  return join(names, separator);
}

constexpr std::string_view kBashStart = R"(# Completions for bash, written by gpusleuth.
_gpusleuth_describe() {
  case $1 in
)";

constexpr std::string_view kBashEnd = R"(  esac
}

_gpusleuth() {
  local word=$2 commands flags valued files folders operands='' name='' wanting='' at
  COMPREPLY=()
  _gpusleuth_describe ''
  for ((at = 1; at < COMP_CWORD; at++)); do
    if [[ -n $wanting ]]; then
      [[ ${COMP_WORDS[at]} == = ]] || wanting=''
    elif [[ -z $name && " $commands " == *" ${COMP_WORDS[at]} "* ]]; then
      name=${COMP_WORDS[at]}
      _gpusleuth_describe "$name"
    elif [[ " $valued " == *" ${COMP_WORDS[at]} "* ]]; then
      wanting=${COMP_WORDS[at]}
    elif [[ $operands == command && ${COMP_WORDS[at]} == -- ]]; then
      if declare -F _command_offset >/dev/null; then
        _command_offset $((at + 1))
      elif ((at + 1 == COMP_CWORD)); then
        mapfile -t COMPREPLY < <(compgen -c -- "$word")
      else
        compopt -o default 2>/dev/null
      fi
      return 0
    fi
  done

  local choices=(-W '')
  if [[ -n $wanting ]]; then
    [[ " $files " != *" $wanting "* ]] || choices=(-f)
    [[ " $folders " != *" $wanting "* ]] || choices=(-d)
  elif [[ $word == -* ]]; then
    choices=(-W "$flags")
  elif [[ -z $name ]]; then
    choices=(-W "$commands")
  elif [[ $operands == path ]]; then
    choices=(-f)
  elif [[ $operands == command ]]; then
    choices=(-c)
  else
    choices=(-W "$flags")
  fi
  [[ ${choices[0]} != -[fd] ]] || compopt -o filenames 2>/dev/null
  mapfile -t COMPREPLY < <(compgen "${choices[@]}" -- "$word")
}

complete -F _gpusleuth gpusleuth
)";

std::string spellings(const Command& command, bool (*wanted)(const Flag&)) {
  std::vector<std::string> words;
  for (const Flag& flag : command.listed_flags()) {
    if (wanted(flag)) {
      words.push_back(fmt::format("--{}", flag.name));
      if (flag.has_letter()) {
        words.push_back(fmt::format("-{}", flag.alias));
      }
    }
  }
  return join(words, " ");
}

std::string zsh_quoted(std::string_view text) { return fmt::format("'{}'", join(split(text, '\''), R"('\'')")); }

std::string_view zsh_value_action(const Flag& flag) {
  if (takes_file(flag)) {
    return "_files";
  }
  if (takes_folder(flag)) {
    return "_files -/";
  }
  return " ";
}

std::string zsh_flag(const Flag& flag) {
  std::string name(flag.name);
  std::string rest = fmt::format("[{}]", with_backslashes(flag.help, "\\[]:"));
  if (!flag.is_switch()) {
    name += "=";
    rest += fmt::format(":{}:{}", with_backslashes(flag.value_name, ":"), zsh_value_action(flag));
  }
  std::string_view may_repeat;
  if (flag.repeats) {
    may_repeat = "*";
  }
  std::string text = zsh_quoted(fmt::format("{}--{}{}", may_repeat, name, rest));
  if (flag.has_letter()) {
    text += " " + zsh_quoted(fmt::format("{}-{}{}", may_repeat, flag.alias, rest));
  }
  return text;
}

std::string fish_quoted(std::string_view text) { return fmt::format("'{}'", with_backslashes(text, "\\'")); }

std::string_view fish_value(const Flag& flag) {
  if (flag.is_switch()) {
    return "";
  }
  if (takes_file(flag)) {
    return " -rF";
  }
  if (takes_folder(flag)) {
    return " -xa '(__fish_complete_directories)'";
  }
  return " -x";
}

}  // namespace

std::string bash_completions(std::span<const Command> commands) {
  std::string text(kBashStart);
  text += fmt::format("    '') commands='{}' flags='--help --version' valued='' ;;\n", names_of(commands, " "));
  for (const Command& command : commands) {
    std::string operands;
    if (!command.operands.empty()) {
      operands = lower_case(command.operand_name());
    }
    text += fmt::format(
        "    {})\n      flags='{}'\n      valued='{}'\n      files='{}'\n      folders='{}'\n      operands='{}'\n"
        "      ;;\n",
        command.name, spellings(command, [](const Flag&) { return true; }),
        spellings(command, [](const Flag& flag) { return !flag.is_switch(); }), spellings(command, takes_file),
        spellings(command, takes_folder), operands);
  }
  return text.append(kBashEnd);
}

std::string zsh_completions(std::span<const Command> commands) {
  std::string text = "#compdef gpusleuth\n# Completions for zsh, written by gpusleuth.\nlocal -a offered=(\n";
  for (const Command& command : commands) {
    text += fmt::format("  {}\n", zsh_quoted(fmt::format("{}:{}", command.name, command.summary)));
  }
  text += R"()
if ((CURRENT == 2)); then
  [[ $PREFIX != -* ]] || offered=('--help:List the commands' '--version:Print the version')
  _describe command offered
  return
fi
shift words
((CURRENT--))
case $words[1] in
)";
  for (const Command& command : commands) {
    text += fmt::format("  {})\n    _arguments -S", command.name);
    for (const Flag& flag : command.listed_flags()) {
      text += fmt::format(" \\\n      {}", zsh_flag(flag));
    }
    if (!command.operands.empty()) {
      if (command.takes_a_command) {
        text += " \\\n      '*:::command:_normal'";
      } else {
        text += " \\\n      '*:path:_files'";
      }
    }
    text += "\n    ;;\n";
  }
  return text + "esac\n";
}

std::string fish_completions(std::span<const Command> commands) {
  const std::string at_start = "complete -c gpusleuth -n __fish_use_subcommand";
  std::string text = "# Completions for fish, written by gpusleuth.\ncomplete -c gpusleuth -f\n";
  text += at_start + " -l help -d 'List the commands'\n" + at_start + " -l version -d 'Print the version'\n";
  for (const Command& command : commands) {
    text += fmt::format("\n{} -a {} -d {}\n", at_start, command.name, fish_quoted(command.summary));
    const std::string within = fmt::format("complete -c gpusleuth -n '__fish_seen_subcommand_from {}'", command.name);
    for (const Flag& flag : command.listed_flags()) {
      text += fmt::format("{} -l {}", within, flag.name);
      if (flag.has_letter()) {
        text += fmt::format(" -s {}", flag.alias);
      }
      text += fmt::format("{} -d {}\n", fish_value(flag), fish_quoted(flag.help));
    }
    if (command.takes_a_command) {
      text += within + " -a '(__fish_complete_subcommand --fcs-skip=2)'\n";
    } else if (!command.operands.empty()) {
      text += within + " -F\n";
    }
  }
  return text;
}

}  // namespace gpusleuth
