#include <sys/statvfs.h>
#include <unistd.h>

#include "base/strings/pattern.hpp"
#include "sources/node/node_facts.hpp"

namespace gpusleuth {
namespace {

void add_variable(std::string_view entry, const std::string& source, AppFacts& app) {
  if (const auto [name, value] = cut(entry, "="); is_variable_of_interest(name)) {
    app.variables[std::string(name)] = {std::string(value), {source, 0, std::string(entry)}};
  }
}

void read_memlock(const Folder& process, bool is_job, AppFacts& app) {
  constexpr uint64_t kMayLockAnything = 1U << 14U;  // CAP_IPC_LOCK
  const std::string limits = process.text("limits");
  const std::string_view line = cut(cut(limits, "Max locked memory").second, "\n").first;
  const auto words = split_words(line);
  if (words.empty()) {
    return;
  }
  double limit = parse_number<double>(words[0]).value_or(AppFacts::kUnlimited);
  if (is_job) {
    const std::string status = process.text("status");
    const auto capabilities = parse_number<uint64_t>(cut(cut(status, "CapEff:").second, "\n").first, 16).value_or(0);
    if ((capabilities & kMayLockAnything) != 0) {
      limit = AppFacts::kUnlimited;
    }
  }
  app.memlock_bytes = {limit, {process.path("limits"), 0, "Max locked memory " + squeeze(line)}};
}

void read_shm(const Folder& root, const Folder& process, AppFacts& app) {
  static const Pattern mounted(R"((?m)^\S+ /dev/shm tmpfs \S*size=(\d+)k\S*)");
  const std::string path = process.path("root/dev/shm");
  // A copied tree has no file system to ask, but it may list its mounts.
  if (struct statvfs space{}; statvfs(path.c_str(), &space) == 0 && space.f_blocks > 0) {
    const auto bytes = [&](fsblkcnt_t blocks) {
      return static_cast<double>(blocks) * static_cast<double>(space.f_frsize);
    };
    const Evidence from{path, 0,
                        fmt::format("{:.0f} MiB, of which {:.0f} are free", bytes(space.f_blocks) / kBytesPerMib,
                                    bytes(space.f_bavail) / kBytesPerMib)};
    app.shm_bytes = {bytes(space.f_blocks), from};
    app.shm_free_bytes = {bytes(space.f_bavail), from};
    return;
  }
  std::string file = process.path("mounts");
  if (!process.exists("mounts")) {
    file = root.path("proc/mounts");
  }
  const std::string mounts = read_file(file).value_or("");
  if (const Match match = mounted.find(mounts)) {
    app.shm_bytes = {match.number(1).value_or(0) * 1024, {file, 0, match.text(0)}};
  }
}

// From the files that it has loaded, without running anything of the job's.
void read_loaded_libraries(const Folder& process, AppFacts& app) {
  static const Pattern runtime(R"(/libcudart[^/\s]*\.so\.(\d+\.\d+)\S*)");
  static const Pattern torch(R"((/\S*/torch)/lib/libtorch)");
  static const Pattern version(R"((?m)^__version__ = '([^']+)')");
  static const Pattern cuda(R"((?m)^cuda\b.*= '(\d+\.\d+)[^']*')");
  constexpr size_t kLargestVersionFile = 4096;
  const std::string maps = process.text("maps");
  if (const Match match = runtime.find(maps)) {
    app.toolkit_cuda = {match.text(1), {process.path("maps"), 0, match.text(0)}};
  }
  if (const Match match = torch.find(maps)) {
    const std::string file = fmt::format("root{}/version.py", match[1]);
    const std::string text = process.start_of(file, kLargestVersionFile);
    for (const auto& [pattern, fact] : {std::pair(&version, &app.torch_version), std::pair(&cuda, &app.torch_cuda)}) {
      if (const Match found = pattern->find(text)) {
        *fact = {found.text(1), {process.path(file), 0, found.text(0)}};
      }
    }
  }
}

}  // namespace

Status read_process_setting(const Folder& root, std::optional<unsigned> pid, Facts& facts) {
  Folder process = root / "proc/self";
  if (pid) {
    process = root / "proc" / std::to_string(*pid);
  }
  if (!pid) {
    for (const char* const* entry = environ; *entry != nullptr; ++entry) {
      add_variable(*entry, "environment", facts.app);
    }
  } else if (!process.exists()) {
    return fail("there is no process {}", *pid);
  } else if (const auto variables = process.read("environ")) {
    for (const std::string_view entry : split(*variables, '\0')) {
      add_variable(entry, process.path("environ"), facts.app);
    }
    read_loaded_libraries(process, facts.app);
  } else {
    facts.gaps.push_back(
        {Layer::app, fmt::format("{}; run this as the job's user or as root", variables.error().message)});
  }
  read_memlock(process, pid.has_value(), facts.app);
  read_shm(root, process, facts.app);
  return {};
}

}  // namespace gpusleuth
