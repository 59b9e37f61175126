#include "launch/client_commands.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace gpusleuth {
namespace {

struct Client {
  std::string_view programs;      // separated by spaces
  std::string_view needed_words;  // it is a client only with one of these arguments; empty if it always is
  std::string_view unseen;        // what `run` cannot see when it wraps this program
  std::string_view command;       // the arguments with which the user should call the program instead
};

constexpr std::string_view kWholeJob = "the job's processes";
constexpr std::string_view kOtherHosts = "the ranks on other hosts";

// clang-format off
constexpr auto kClients = std::to_array<Client>({
    {"srun jsrun aprun blaunch", "", kWholeJob, "[OPTIONS] gpusleuth run -- COMMAND"},
    {"sbatch qsub bsub", "", kWholeJob, "SCRIPT, with gpusleuth run -- COMMAND in the script"},
    {"mpirun mpiexec mpiexec.hydra orterun", "-H -host --host -hosts --hosts -hostfile --hostfile -machinefile --machinefile -f", kOtherHosts, "[OPTIONS] gpusleuth run -- COMMAND"},
    {"docker podman nerdctl", "run", kWholeJob, "run -v \"$(command -v gpusleuth)\":/usr/local/bin/gpusleuth:ro [OPTIONS] IMAGE gpusleuth run -- COMMAND"},
    {"docker podman nerdctl", "exec", kWholeJob, "exec CONTAINER gpusleuth run -- COMMAND"},
    {"docker podman nerdctl docker-compose", "up start", kWholeJob, "[ARGUMENTS], with gpusleuth run -- COMMAND as the container's command"},
    {"kubectl", "exec run", kWholeJob, "exec POD -- gpusleuth run -- COMMAND"},
    {"ssh", "", kWholeJob, "HOST gpusleuth run -- COMMAND"},
    {"pdsh clush", "", kWholeJob, "-w HOSTS gpusleuth run -- COMMAND"},
});
// clang-format on

std::string_view program_of(std::string_view word) { return word.substr(word.rfind('/') + 1); }

// Skips the wrappers before the real command, as in "sudo -E env A=1 docker run".
std::span<const std::string> without_wrappers(std::span<const std::string> command) {
  const auto program = std::ranges::find_if_not(command, [](const std::string& word) {
    return is_one_of(program_of(word), "sudo env time nohup nice stdbuf timeout setsid") || word.starts_with('-') ||
           contains(word, "=") || leading_number(word).has_value();
  });
  return {program, command.end()};
}

}  // namespace

bool is_client_program(std::string_view name) {
  return std::ranges::any_of(
      kClients, [&](const Client& client) { return client.unseen == kWholeJob && is_one_of(name, client.programs); });
}

std::string advice_for_client(std::span<const std::string> command) {
  command = without_wrappers(command);
  if (command.empty()) {
    return "";
  }
  const std::string_view program = program_of(command.front());
  for (const Client& client : kClients) {
    const auto is_needed = [&](const std::string& word) {
      return is_one_of(cut(word, "=").first, client.needed_words);
    };
    if (is_one_of(program, client.programs) &&
        (client.needed_words.empty() || std::ranges::any_of(command, is_needed))) {
      return fmt::format(
          "{0} is only a client. gpusleuth reads its output, but cannot see {1}, or tell whether they hang. To watch "
          "them, use: {0} {2}",
          program, client.unseen, client.command);
    }
  }
  return "";
}

}  // namespace gpusleuth
