#include <fmt/core.h>
#include <malloc.h>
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
#include "cli/output_guard.hpp"
#include "cli/serve/go_flags.hpp"
#include "cli/serve/paste_judge.hpp"
#include "launch/inherited_state.hpp"

namespace gpusleuth {
namespace {

// Only the command that is called needs its flags.
void declare(CLI::App& app, const Command& command, bool is_called) {
  CLI::App* sub = app.add_subcommand(std::string(command.name), std::string(command.summary));
  sub->footer(std::string(command.footer));
  if (command.summary.empty()) {
    sub->group("");
  }
  if (!is_called) {
    return;
  }
  if (!command.operands.empty()) {
    sub->add_option(std::string(command.operand_name()))->description(std::string(command.operands))->type_name("");
  }
  for (const Flag& flag : command.flags) {
    const std::string names =
        flag.has_letter() ? fmt::format("-{},--{}", flag.alias, flag.name) : fmt::format("--{}", flag.name);
    const std::string help(flag.help);
    CLI::Option* option = flag.is_switch() ? sub->add_flag(names, help)
                                           : sub->add_option(names, help)->type_name(std::string(flag.value_name));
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
      options.emplace(flag.name, OptionValue{flag.repeats ? join(values, ",") : values.back(), written});
    }
    for (const std::string_view variable : split_words(flag.variables)) {
      if (const char* value = std::getenv(std::string(variable).c_str()); value != nullptr && *value != '\0') {
        options.emplace(flag.name, OptionValue{value, std::string(variable)});
      }
    }
  }
  return options;
}

// Puts the command first. Flags alone, or the name dcgm-exporter, mean `serve`, so that an existing unit file or
// container works as it is.
void find_command(std::string_view program, std::vector<std::string>& arguments, std::span<const Command> commands) {
  const std::string first = arguments.empty() ? "" : arguments.front();
  const size_t after_root = first == "--root" ? 2 : (first.starts_with("--root=") ? 1 : 0);
  if (after_root < arguments.size() && std::ranges::count(commands, arguments[after_root], &Command::name) > 0) {
    const auto command = arguments.begin() + static_cast<std::ptrdiff_t>(after_root);
    std::rotate(arguments.begin(), command, command + 1);
    return;
  }
  const bool asks_about_us = first == "-h" || first == "--help" || first == "-v" || first == "--version";
  if ((first.starts_with('-') && !asks_about_us) || (first.empty() && program.ends_with("dcgm-exporter"))) {
    arguments.insert(arguments.begin(), "serve");
  }
}

Result<int> run(std::string_view program, std::vector<std::string> arguments) {
  const std::array commands{serve_command(),      top_command(),        doctor_command(),       collect_command(),
                            job_command(),        timeline_command(),   analyze_command(),      compare_command(),
                            fleet_command(),      controller_command(), gpu_helper_command(),   gpu_load_command(),
                            gpu_probe_command(),  reference_command(),  judge_upload_command(), python_stacks_command(),
                            slurm_check_command()};
  CLI::App app("Watches and diagnoses GPU machines, NVIDIA and AMD, and explains slow jobs.", "gpusleuth");
  app.set_version_flag("-v,--version", fmt::format("gpusleuth {}", version()));
  app.footer("Start with: gpusleuth doctor, gpusleuth run -- python train.py, or gpusleuth serve --help");

  find_command(program, arguments, commands);
  if (arguments.empty()) {
    arguments = {"--help"};
  }
  for (const Command& command : commands) {
    declare(app, command, std::ranges::count(arguments, command.name) > 0);
  }
  const auto* command = std::ranges::find(commands, arguments.front(), &Command::name);
  std::vector<std::string> operands;
  if (command != commands.end()) {
    auto normal = normalise_flags(std::span(arguments).subspan(1), command->flags,
                                  command->operands.empty() ? nullptr : &operands, command->takes_a_command);
    if (!normal) {
      return fail(normal.error());
    }
    arguments.resize(1);
    arguments.insert(arguments.end(), normal->begin(), normal->end());
  } else if (!arguments.front().starts_with('-')) {
    return fail("unknown command '{}'; --help lists the commands", arguments.front());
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
