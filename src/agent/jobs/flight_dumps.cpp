#include "agent/jobs/flight_dumps.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>
#include <thread>

#include "agent/jobs/job_files.hpp"
#include "analysis/hangs/ranks.hpp"
#include "base/files.hpp"
#include "base/system/fd.hpp"
#include "formats/collectives/flight_dump.hpp"

namespace gpusleuth {
namespace {

// A rank's number follows each of these.
std::vector<std::string> dump_prefixes(std::string_view environment) {
  for (const std::string_view name : {"TORCH_FR_DUMP_TEMP_FILE", "TORCH_NCCL_DEBUG_INFO_TEMP_FILE"}) {
    if (const std::string_view prefix = analysis::find_variable(environment, name); !prefix.empty()) {
      return {std::string(prefix)};
    }
  }
  std::string cache(analysis::find_variable(environment, "XDG_CACHE_HOME"));
  if (cache.empty()) {
    cache = fmt::format("{}/.cache", analysis::find_variable(environment, "HOME"));
  }
  // The second is that of PyTorch up to 2.8.
  return {cache + "/torch/comm_lib_trace_rank_", "/tmp/nccl_trace_rank_"};
}

// We write through the rank's own descriptor, so a pipe of the same name that another job has made gets nothing.
bool write_to_pipe(unsigned pid, std::string_view path_ending) {
  const Folder descriptors(fmt::format("/proc/{}/fd", pid));
  for (const std::string& number : descriptors.list()) {
    const std::string link = descriptors.path(number);
    std::error_code ignored;
    struct stat about{};
    if (std::filesystem::read_symlink(link, ignored).native().ends_with(path_ending) &&
        stat(link.c_str(), &about) == 0 && S_ISFIFO(about.st_mode)) {
      const Fd pipe(open(link.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
      return write(pipe.get(), "1\n", 2) == 2;
    }
  }
  return false;
}

}  // namespace

void FlightDumps::add_rank(unsigned rank, unsigned pid) {
  if (const auto known = ranks_.find(rank); known != ranks_.end() && known->second.pid == pid) {
    return;
  }
  const Folder process(fmt::format("/proc/{}", pid));
  const std::string environment = process.read("environ").value_or("");
  Rank& entry = ranks_[rank] = {.pid = pid};
  if (const std::string_view stem = analysis::find_variable(environment, "TORCH_NCCL_DEBUG_INFO_PIPE_FILE");
      !stem.empty()) {
    entry.pipe = fmt::format("/{}{}.pipe", stem.substr(stem.rfind('/') + 1), rank);
  }
  std::error_code ignored;
  const std::filesystem::path working_folder = std::filesystem::read_symlink(process.path("cwd"), ignored);
  for (const std::string& prefix : dump_prefixes(environment)) {
    entry.dump_paths.push_back(working_folder / fmt::format("{}{}", prefix, rank));
  }
}

bool FlightDumps::request() {
  // PyTorch looks at its pipe once a second.
  const TimePoint deadline = Clock::now() + 4s;
  const double asked_at = unix_seconds();
  const auto asked = std::ranges::count_if(ranks_, [](const auto& entry) {
    return !entry.second.pipe.empty() && write_to_pipe(entry.second.pid, entry.second.pipe);
  });
  while (asked > 0 && Clock::now() < deadline && std::ssize(read(asked_at)) < asked) {
    std::this_thread::sleep_for(500ms);
  }
  return asked > 0;
}

SharedList<FlightRecord> FlightDumps::read(double since) {
  SharedList<FlightRecord> records;
  for (const auto& [number, rank] : ranks_) {
    for (const std::string& path : rank.dump_paths) {
      if (has_met_dead_mount_) {
        return {};
      }
      auto record = read_job_file(path, kLargestFlightDump, since).and_then([&](const std::string& bytes) {
        return parse_flight_dump(path, bytes);
      });
      if (record) {
        records.push_back(std::make_shared<const FlightRecord>(std::move(*record)));
        break;
      }
      has_met_dead_mount_ = record.error().code == ETIMEDOUT;
    }
  }
  return records;
}

}  // namespace gpusleuth
