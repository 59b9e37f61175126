#include "sources/node/gpu_users.hpp"

#include <pwd.h>

#include "base/strings/secrets.hpp"
#include "base/system/process_stat.hpp"
#include "base/text.hpp"
#include "sources/node/node_facts.hpp"

namespace gpusleuth {
namespace {

std::optional<ProcessStat> read_stat(const Folder& root, unsigned pid) {
  return read_process_stat(root / "proc" / std::to_string(pid));
}

// "torchrun 4711" for a rank, else empty. What a shell or a daemon starts are separate jobs.
std::string launcher_of(const Folder& root, const ProcessStat& process) {
  const std::string parent = root.text(fmt::format("proc/{}/comm", process.parent));
  const bool is_rank = is_one_of(
      parent, "torchrun pt_elastic pt_main_thread accelerate deepspeed mpirun mpiexec orted prted slurmstepd");
  if (is_rank) {
    return fmt::format("{} {}", parent, process.parent);
  }
  return "";
}

std::string look_up_user(const Folder& root, unsigned uid) {
  const std::string users = root.text("etc/passwd");
  for (const std::string_view line : split_lines(users)) {
    if (const auto fields = split(line, ':'); fields.size() > 2 && parse_number<unsigned>(fields[2]) == uid) {
      return std::string(fields[0]);
    }
  }
  // A cluster's users are in LDAP or the like. Under another root, ours would be the wrong ones.
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> room{};
  if (root.path() == "/" && getpwuid_r(uid, &entry, room.data(), room.size(), &found) == 0 && found != nullptr) {
    return found->pw_name;
  }
  return fmt::format("uid {}", uid);
}

}  // namespace

std::optional<unsigned> read_process_user(const Folder& process) {
  const std::string status = process.text("status");
  std::string_view ids = cut(status, "\nUid:").second;
  return parse_number<unsigned>(consume_word(ids));
}

void describe_gpu_users(const Folder& root, Facts& facts) {
  if (!sees_host_processes(root)) {
    return;
  }
  for (GpuFacts& gpu : facts.gpus) {
    if (!gpu.users) {
      continue;
    }
    for (GpuUser& user : *gpu.users) {
      if (const auto stat = read_stat(root, user.pid)) {
        user.started = boot_time(root) + stat->started;
        user.job = launcher_of(root, *stat);
      }
    }
  }
}

ProcessName ProcessNamer::name(unsigned pid) {
  if (!sees_host_processes(root_)) {
    return {};
  }
  const auto stat = read_stat(root_, pid);
  if (!stat) {
    return {};
  }
  ProcessName names{.name = mask_secrets(stat->name), .job = launcher_of(root_, *stat)};
  if (const auto uid = read_process_user(root_ / "proc" / std::to_string(pid))) {
    names.user = user(*uid);
  }
  if (names.job.empty()) {
    names.job = fmt::format("{} {}", names.name, pid);
  }
  return names;
}

std::string ProcessNamer::user(unsigned uid) {
  constexpr size_t kMostKept = 1024;
  std::unique_lock lock(mutex_);
  if (users_.size() > kMostKept) {
    users_.clear();
  }
  // The number stands in meanwhile, so that a server that hangs holds up one request and not all.
  if (const auto [known, is_new] = users_.try_emplace(uid, fmt::format("uid {}", uid)); !is_new) {
    return known->second;
  }
  lock.unlock();
  const std::string name = look_up_user(root_, uid);
  lock.lock();
  return users_[uid] = name;
}

}  // namespace gpusleuth
