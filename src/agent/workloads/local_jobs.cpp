#include "agent/workloads/local_jobs.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/strings/pattern.hpp"
#include "base/strings/secrets.hpp"
#include "base/strings/unicode.hpp"
#include "client/http_client.hpp"
#include "formats/cluster/cluster_json.hpp"
#include "formats/system/process_cgroup.hpp"
#include "sources/node/node_facts.hpp"

namespace gpusleuth {

void OwnerFinder::name_container(ProcessOwner& owner) const {
  const std::string& id = owner.container_id;
  if (!owner.pod_uid.empty()) {
    if (settings_.kubernetes) {
      // The name of a container's log file holds the names of its pod and itself.
      for (const std::string& file : (root_ / "var/log/containers").list()) {
        if (read_container_log_name(file, owner)) {
          break;
        }
      }
    }
    return;
  }
  if (!settings_.names_containers) {
    return;
  }
  if (!settings_.runtime_socket.empty()) {
    HttpClient runtime({.host = "localhost", .port = 80}, {.unix_socket = settings_.runtime_socket, .timeout = 3s});
    owner.container =
        parse_container_name(runtime.get(fmt::format("/containers/{}/json", id)).value_or(HttpReply()).body);
  }
  if (owner.container.empty()) {
    owner.container = parse_container_name(root_.text(fmt::format("var/lib/docker/containers/{}/config.v2.json", id)));
  }
  constexpr size_t kShortId = 12;
  if (owner.container.empty()) {
    owner.container = id.substr(0, kShortId);
  }
}

// A job goes on between its steps, and its cgroup with it.
std::optional<ProcessOwner> OwnerFinder::job_of_ended(uint32_t pid) const {
  const auto known = jobs_.find(pid);
  if (known != jobs_.end() && (root_ / "sys/fs/cgroup").exists(known->second.job_folder)) {
    return known->second;
  }
  return std::nullopt;
}

Result<ProcessOwners> OwnerFinder::find(const std::vector<uint32_t>& pids) {
  ProcessOwners owners;
  if (!sees_host_processes(root_)) {
    containers_.clear();
    jobs_.clear();
    return owners;
  }
  std::map<std::string, ProcessOwner> running;
  for (const uint32_t pid : pids) {
    ProcessOwner& owner = owners[pid] = parse_process_cgroup(root_.text(fmt::format("proc/{}/cgroup", pid)));
    if (!owner.is_known) {
      owner = job_of_ended(pid).value_or(owner);
      continue;
    }
    if (!settings_.from_cgroups) {
      owner.slurm_job = "";
    }
    if (!owner.slurm_job.empty() && settings_.shows_users) {
      owner.user = namer_.name(pid).user;
    } else {
      owner.user = "";
    }
    if (owner.container_id.empty() || (owner.pod_uid.empty() && !settings_.from_cgroups)) {
      continue;
    }
    // A container keeps its first name, so that its series stay the same.
    ProcessOwner& named = running.try_emplace(owner.container_id, containers_[owner.container_id]).first->second;
    if (named.container.empty()) {
      named = owner;
      name_container(named);
    }
    owner.pod = named.pod;
    owner.container = named.container;
  }
  containers_ = std::move(running);
  jobs_ = owners;
  std::erase_if(jobs_, [](const auto& entry) { return entry.second.slurm_job.empty(); });
  static const Pattern hiding(R"((?m)^\S+ /proc proc \S*hidepid=(?:[124]|noaccess|invisible|ptraceable))");
  const bool sees_none =
      !owners.empty() && std::ranges::none_of(owners, [](const auto& entry) { return entry.second.is_known; });
  if (sees_none && geteuid() != 0 && hiding.find(root_.text("proc/mounts"))) {
    return fail("/proc hides other users' processes (hidepid), so no job is named; join the group of its gid option");
  }
  return owners;
}

Result<std::vector<MappedJob>> read_job_mapping(const Folder& folder) {
  constexpr size_t kLargestFile = 65536;
  constexpr size_t kLongestId = 256;
  constexpr size_t kMostJobs = 64;
  static const Pattern file_name(R"(^(\d{1,4})(?:\.(\d{1,4}))?$)");
  // A prolog may make the folder with its first job.
  if (access(folder.path().c_str(), R_OK | X_OK) != 0 && errno != ENOENT) {
    return fail_system(folder.path(), errno);
  }
  std::vector<MappedJob> mapped;
  for (const std::string& name : folder.list()) {
    const Match parts = file_name.find(name);
    if (!parts) {
      continue;
    }
    const std::string text = decode_saved_text(folder.start_of(name, kLargestFile));
    std::set<std::string_view> jobs;
    for (const std::string_view line : split_lines(text)) {
      const std::string_view job = trim(line);
      if (!job.empty() && job.size() <= kLongestId && jobs.size() < kMostJobs && jobs.insert(job).second) {
        mapped.push_back({parts.whole(1).value_or(0), parts.whole(2), printable(mask_secrets(job))});
      }
    }
  }
  return mapped;
}

}  // namespace gpusleuth
