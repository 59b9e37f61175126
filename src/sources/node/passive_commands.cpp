#include "sources/node/passive_commands.hpp"

#include <cerrno>
#include <map>
#include <thread>

#include "base/strings/timestamp.hpp"
#include "base/system/command_output.hpp"
#include "base/text.hpp"
#include "sources/node/asked_programs.hpp"

namespace gpusleuth {
namespace {

// AMD's tools get named options: with all of them they would read xgmi_error, and so clear it.
constexpr auto kCommands = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"nvidia-smi", "nvidia-smi"},
    {"nvidia-smi-L", "nvidia-smi -L"},
    {"nvidia-smi-q", "nvidia-smi -q"},
    {"nvidia-smi-q-x", "nvidia-smi -q -x"},
    {"nvidia-smi-topo-m", "nvidia-smi topo -m"},
    {"nvidia-smi-topo-mp", "nvidia-smi topo -mp"},
    {"nvidia-smi-topo-p2p", "nvidia-smi topo -p2p r"},
    {"nvidia-smi-nvlink-s", "nvidia-smi nvlink -s"},
    {"nvidia-smi-nvlink-e", "nvidia-smi nvlink -e"},
    {"rocm-smi", "rocm-smi"},
    {"rocm-smi-show",
     "rocm-smi --showdriverversion --showproductname --showbus --showtemp --showpower --showuse --showclocks "
     "--showreplaycount --showtopo"},
    {"amd-smi-static", "amd-smi static"},
    {"amd-smi-metric", "amd-smi metric --usage --power --clock --temperature --ecc --ecc-block"},
    {"amd-smi-xgmi", "amd-smi xgmi --link-status"},
    {"dmesg", "dmesg"},
    {"journal", "journalctl -k -b -q --no-pager -o short-iso"},
    {"lspci-vv", "lspci -vv"},
    {"lspci-tv", "lspci -tv"},
    {"numactl", "numactl -H"},
    {"ibstat", "ibstat"},
    {"ibv_devices", "ibv_devices"},
    {"ibv_devinfo", "ibv_devinfo -v"},
    {"rdma-link", "rdma link"},
    {"ibdev2netdev", "ibdev2netdev"},
    {"lsmod", "lsmod"},
    {"df", "df -h /dev/shm"},
    {"ulimit", "ulimit -l"},
    {"nvcc", "nvcc --version"},
    {"uname", "uname -a"},
    {"pytorch", "python3"},
});

std::vector<std::string> arguments_of(const CommandRecord& record, const std::string& python) {
  if (record.name == "ulimit") {
    return {"sh", "-c", record.command};
  }
  const std::vector<std::string_view> words = split_words(record.command);
  if (record.name == "pytorch") {
    return pytorch_command(python.empty() ? record.command : python);
  }
  return std::vector<std::string>(words.begin(), words.end());
}

void run(CommandRecord& record, Duration limit, const std::string& python) {
  constexpr size_t kLargestOutput = size_t{32} << 20U;
  bool cut_short = false;
  const auto end = run_command(arguments_of(record, python), Clock::now() + limit, [&](std::string_view bytes) {
    // The end of a log is what matters.
    if (record.output.append(bytes).size() > kLargestOutput) {
      record.output.erase(0, kLargestOutput / 2);
      cut_short = true;
    }
  });
  if (!end && end.error().code == ENOENT) {
    record.installed = false;
    record.outcome = "not installed";
  } else if (!end) {
    record.installed = true;
    record.outcome = end.error().message;
  } else if (end->timed_out) {
    record.outcome = "stopped after " + rough_duration(to_seconds(limit));
  } else if (end->exit_status == 0) {
    record.outcome = "ok";
  } else {
    record.outcome = fmt::format("exit status {}", end->exit_status);
  }
  if (cut_short) {
    record.outcome += ", with only its end kept";
  }
}

}  // namespace

std::vector<CommandRecord> run_passive_commands(Duration limit, const std::string& python) {
  // One program's commands run in turn. Once one has hung the rest are left out, as each would stay stuck in the
  // driver.
  std::vector<CommandRecord> records;
  std::map<std::string, std::vector<size_t>> by_program;
  for (const auto& [name, command] : kCommands) {
    by_program[std::string(cut(command, " ").first)].push_back(records.size());
    records.push_back({std::string(name), std::string(command)});
  }
  std::vector<std::jthread> workers;
  workers.reserve(by_program.size());
  for (const auto& entry : by_program) {
    workers.emplace_back([&] {
      bool hung = false;
      for (const size_t at : entry.second) {
        if (hung) {
          records[at].outcome = "left out, as the one before it hung";
        } else {
          run(records[at], limit, python);
          hung = records[at].outcome.starts_with("stopped");
        }
      }
    });
  }
  workers.clear();
  return records;
}

}  // namespace gpusleuth
