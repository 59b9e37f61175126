#include <fmt/core.h>
#include <malloc.h>
#include <unistd.h>
#include <CLI/CLI.hpp>

#include <cstdlib>

#include "base/log.hpp"
#include "base/system/child_process.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "cli/command.hpp"
#include "cli/commands/python_stacks.hpp"
#include "cli/commands/slurm_check.hpp"
#include "cli/commands/timeline.hpp"
#include "cli/flags/report_flags.hpp"
#include "cli/output_guard.hpp"
#include "cli/serve/go_flags.hpp"
#include "cli/serve/upload_diagnosis.hpp"
#include "launch/inherited_state.hpp"

namespace gpusleuth {
namespace {

// Breaks a description into lines that fit beside the column of names in --help. CLI11 indents them.
std::string wrap_description(std::string_view text) {
  constexpr size_t kNameColumnWidth = 30;
  static const size_t width = terminal_style(STDOUT_FILENO, false).width - kNameColumnWidth;
  std::string wrapped;
  size_t line_start = 0;
  for (const std::string_view word : split_words(text)) {
    if (!wrapped.empty()) {
      wrapped += ' ';
      if (wrapped.size() - line_start + word.size() > width) {
        wrapped.back() = '\n';
        line_start = wrapped.size();
      }
    }
    wrapped += word;
  }
  return wrapped;
}

// Declares a command to CLI11. To start quickly, we declare the flags only of the command that is called.
void declare(CLI::App& app, const Command& command, bool is_called) {
  CLI::App* sub = app.add_subcommand(std::string(command.name), wrap_description(command.summary));
  sub->footer(std::string(command.footer));
  if (command.summary.empty()) {
    sub->group("");
  }
  if (!is_called) {
    return;
  }
  sub->description(std::string(command.summary));
  if (!command.operands.empty()) {
    sub->add_option(std::string(command.operand_name()))
        ->description(wrap_description(command.operands))
        ->type_name("");
  }
  for (const Flag& flag : command.flags) {
    std::string names = fmt::format("--{}", flag.name);
    if (flag.has_letter()) {
      names = fmt::format("-{},{}", flag.alias, names);
    }
    const std::string help = wrap_description(flag.help);
    CLI::Option* option = nullptr;
    if (flag.is_switch()) {
      option = sub->add_flag(names, help);
    } else {
      option = sub->add_option(names, help)->type_name(std::string(flag.value_name));
    }
    option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    if (flag.use != Flag::Use::works) {
      option->group("");
    }
  }
}

Options gather_options(const CLI::App& sub, const Command& command) {
  Options options;
  for (const Flag& flag : command.flags) {
    const std::string written = fmt::format("--{}", flag.name);
    if (const auto& values = sub.get_option(written)->results(); !values.empty()) {
      const std::string text = flag.repeats ? join(values, ",") : values.back();
      options.emplace(flag.name, OptionValue{text, written});
    }
    for (const std::string_view variable : split_words(flag.variables)) {
      if (const char* value = std::getenv(std::string(variable).c_str()); value != nullptr && *value != '\0') {
        options.emplace(flag.name, OptionValue{value, std::string(variable)});
      }
    }
  }
  return options;
}

// Turns `help`, `help COMMAND` and `version` into the flags that mean the same.
void translate_help_words(std::vector<std::string>& arguments) {
  if (arguments.front() == "help") {
    arguments.erase(arguments.begin());
    arguments.resize(std::min<size_t>(arguments.size(), 1));
    arguments.emplace_back("--help");
  } else if (arguments.front() == "version") {
    arguments = {"--version"};
  }
}

// Rearranges the arguments so that the first is a command, --help or --version. Flags without a command, or the program
// name dcgm-exporter, mean `serve`, so that an existing unit file or container works unchanged.
void put_command_first(std::string_view program, std::vector<std::string>& arguments,
                       std::span<const Command> commands) {
  if (arguments.empty()) {
    arguments = {program.ends_with("dcgm-exporter") ? "serve" : "--help"};
    return;
  }
  translate_help_words(arguments);
  const std::string first = arguments.front();
  // --root is the only flag that may stand before the command.
  size_t after_root = 0;
  if (first == "--root") {
    after_root = 2;
  } else if (first.starts_with("--root=")) {
    after_root = 1;
  }
  if (after_root < arguments.size() && std::ranges::count(commands, arguments[after_root], &Command::name) > 0) {
    const auto command = arguments.begin() + static_cast<std::ptrdiff_t>(after_root);
    std::rotate(arguments.begin(), command, command + 1);
    return;
  }
  if (first.starts_with('-') && !is_one_of(first, "-h --help -v --version")) {
    arguments.insert(arguments.begin(), "serve");
  }
}

Failure unknown_command(const std::string& typed, std::span<const Command> commands) {
  std::vector<std::string_view> names;
  for (const Command& command : commands) {
    if (!command.summary.empty()) {
      names.push_back(command.name);
    }
  }
  if (const std::string guess = suggestion(typed, names); !guess.empty()) {
    return fail("unknown command '{}'{}", typed, guess);
  }
  if (access(typed.c_str(), F_OK) == 0) {
    return fail("unknown command '{0}'; to diagnose that file, use: gpusleuth doctor {0}", typed);
  }
  return fail("unknown command '{}'; --help lists the commands", typed);
}

// Flags before a command are taken for those of `serve`, so the error about them would be confusing without a hint.
Failure with_hint_on_order(const Error& error, std::span<const std::string> typed, std::span<const Command> commands) {
  if (typed.empty() || !typed.front().starts_with('-') || typed.front().starts_with("--root")) {
    return fail(error);
  }
  for (const std::string& word : typed) {
    if (std::ranges::count(commands, word, &Command::name) > 0) {
      return fail("{}; the command must come before its flags, as in gpusleuth {} {}", error.message, word,
                  cut(typed.front(), "=").first);
    }
  }
  return fail(error);
}

Result<int> run(std::string_view program, std::vector<std::string> arguments) {
  const std::array commands{serve_command(),         top_command(),        doctor_command(),
                            collect_command(),       job_command(),        timeline_command(),
                            analyze_command(),       compare_command(),    fleet_command(),
                            controller_command(),    gpu_helper_command(), gpu_load_command(),
                            gpu_probe_command(),     reference_command(),  diagnose_upload_command(),
                            python_stacks_command(), slurm_check_command()};
  CLI::App app("Watches and diagnoses GPU machines, NVIDIA and AMD, and explains slow jobs.", "gpusleuth");
  app.set_version_flag("-v,--version", fmt::format("gpusleuth {}", version()));
  app.footer(R"(Where to start:
  gpusleuth doctor                    check this node
  gpusleuth doctor job.log            find out why a job failed
  gpusleuth run -- python train.py    find out why a job is slow or hangs
  gpusleuth serve                     export metrics, and show a live page
  gpusleuth COMMAND --help            a command's flags, with examples)");
  const std::vector<std::string> typed = arguments;
  put_command_first(program, arguments, commands);
  for (const Command& command : commands) {
    declare(app, command, std::ranges::count(arguments, command.name) > 0);
  }
  const auto* command = std::ranges::find(commands, arguments.front(), &Command::name);
  std::vector<std::string> operands;
  if (command != commands.end()) {
    std::vector<std::string>* wanted_operands = command->operands.empty() ? nullptr : &operands;
    auto normal =
        normalise_flags(std::span(arguments).subspan(1), command->flags, wanted_operands, command->takes_a_command);
    if (!normal) {
      return with_hint_on_order(normal.error(), typed, commands);
    }
    arguments.resize(1);
    arguments.insert(arguments.end(), normal->begin(), normal->end());
  } else if (!arguments.front().starts_with('-')) {
    return unknown_command(arguments.front(), commands);
  }

  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
  } catch (const CLI::Success& help_or_version) {
    return app.exit(help_or_version);
  }
  if (command == commands.end()) {
    return fail("no command given; --help lists the commands");
  }
  const Invocation call{gather_options(*app.get_subcommand(std::string(command->name)), *command), std::move(operands),
                        commands};
  return check_outputs(*command, call).and_then([&] { return command->run(call); });
}

}  // namespace
}  // namespace gpusleuth

int main(int argc, char** argv) {
  using namespace gpusleuth;
  // glibc gives each thread a heap of its own, and our many threads are all small.
  mallopt(M_ARENA_MAX, 1);
  set_own_signal_actions();

  Result<int> status;
  try {
    if (argc > 0) {
      status = run(argv[0], {argv + 1, argv + argc});
    } else {
      status = fail("no program name");
    }
  } catch (const std::exception& error) {
    status = Failure(Error{error.what()});
  }
  if (!status) {
    log::write(log::Level::error, status.error().message);
  }
  // A source's thread may still be stuck in the kernel, so static objects must outlive it.
  std::cout.flush();
  reap_children(150ms);
  std::quick_exit(status.value_or(kExitError));
}
