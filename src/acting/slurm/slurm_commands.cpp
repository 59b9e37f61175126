#include "acting/slurm/slurm_commands.hpp"

#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdlib>

#include "base/files.hpp"
#include "base/strings/unicode.hpp"
#include "base/system/command_output.hpp"

namespace gpusleuth::acting {
namespace {

Result<std::string> output_of(const std::vector<std::string>& command) {
  constexpr size_t kLargestOutput = size_t{256} << 20U;
  constexpr size_t kLongestQuote = 300;
  std::string output;
  const auto end = run_command(command, Clock::now() + 10s, [&](std::string_view more) {
    if (output.size() <= kLargestOutput) {
      output += more;
    }
  });
  const std::string& program = command.front();
  if (!end && end.error().code == ENOENT) {
    return fail("{} is not on PATH; add the folder of Slurm's commands to it", program);
  }
  if (!end) {
    return fail(end.error());
  }
  if (end->timed_out) {
    return fail("{} got no answer from slurmctld within 10 s", program);
  }
  if (end->exit_status != 0) {
    return fail("{} ended with status {}: {}", program, end->exit_status,
                printable(squeeze(output.substr(0, kLongestQuote))));
  }
  if (output.size() > kLargestOutput) {
    return fail("{} printed more than 256 MiB", program);
  }
  return output;
}

// Returns the folder in /proc of the slurmd or slurmstepd that started this process.
std::optional<Folder> find_slurmd_among_ancestors() {
  constexpr int kMostAncestors = 16;
  std::string pid = std::to_string(getppid());
  for (int step = 0; step < kMostAncestors && !pid.empty(); ++step) {
    Folder process = Folder("/proc") / pid;
    if (is_one_of(process.text("comm"), "slurmd slurmstepd")) {
      return process;
    }
    const std::string status = process.text("status");
    pid = trim(cut(cut(status, "\nPPid:").second, "\n").first);
  }
  return std::nullopt;
}

// Returns the path of that slurmd's slurm.conf. It is empty if slurmd uses the default.
std::string configuration_of(const Folder& slurmd) {
  const std::string command_line = slurmd.read("cmdline").value_or("");
  bool is_next = false;
  for (const std::string_view argument : split(command_line, '\0')) {
    if (is_next) {
      return std::string(argument);
    }
    is_next = argument == "-f";
  }
  const std::string environment = slurmd.read("environ").value_or("");
  for (const std::string_view variable : split(environment, '\0')) {
    if (const auto [name, value] = cut(variable, "="); name == "SLURM_CONF") {
      return std::string(value);
    }
  }
  return "";
}

}  // namespace

Result<std::vector<SlurmNode>> show_slurm_nodes() {
  return output_of({"scontrol", "--all", "show", "node"}).map(parse_slurm_nodes);
}

Result<SlurmNode> show_slurm_node(const std::string& name) {
  const auto nodes = output_of({"scontrol", "show", "node", name}).map(parse_slurm_nodes);
  if (!nodes) {
    return fail(nodes.error());
  }
  if (nodes->size() != 1) {
    return fail("scontrol does not show one node {}", name);
  }
  return nodes->front();
}

Status update_slurm_node(const std::string& name, const std::vector<std::string>& changes) {
  std::vector<std::string> command{"scontrol", "update", "NodeName=" + name};
  command.insert(command.end(), changes.begin(), changes.end());
  return output_of(command).map([](const std::string& /*output*/) {});
}

Result<SlurmJob> show_slurm_job(const std::string& id) {
  const auto rows = output_of({"squeue", "--noheader", "--jobs=" + id, fmt::format("--Format={}", kSlurmJobFields)});
  if (!rows) {
    return fail(rows.error());
  }
  if (std::optional<SlurmJob> job = parse_slurm_job(*rows, id)) {
    return std::move(*job);
  }
  return fail("squeue does not show job {}", id);
}

Status requeue_slurm_job(const SlurmJob& job) {
  return output_of({"scontrol", "requeue", job.own_name}).map([](const std::string& /*output*/) {});
}

void use_the_slurm_that_started_us() {
  const std::optional<Folder> slurmd = find_slurmd_among_ancestors();
  if (!slurmd) {
    return;
  }
  // After an upgrade the link ends in " (deleted)", and its folder is still right.
  std::string program(PATH_MAX, '\0');
  program.resize(
      static_cast<size_t>(std::max<ssize_t>(readlink(slurmd->path("exe").c_str(), program.data(), PATH_MAX), 0)));
  const Folder commands(program.substr(0, program.rfind('/')) + "/../bin");
  if (!program.empty() && commands.exists("scontrol")) {
    const char* path = std::getenv("PATH");
    if (path == nullptr) {
      path = "/usr/bin:/bin";
    }
    setenv("PATH", fmt::format("{}:{}", commands.resolved(), path).c_str(), 1);
  }
  if (const std::string file = configuration_of(*slurmd); file.starts_with('/')) {
    setenv("SLURM_CONF", file.c_str(), 0);
  }
}

}  // namespace gpusleuth::acting
