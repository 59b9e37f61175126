#include "sources/job/job_storage.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <climits>

#include "formats/system/key_values.hpp"
#include "formats/system/mounts.hpp"

namespace gpusleuth {
namespace {

// The name that /proc/diskstats has for the whole device, or an NFS export.
std::string disk_behind(const Folder& root, const Mount& mount) {
  Folder device = root / "sys/dev/block" / mount.number;
  if (!device.exists()) {
    if (mount.type.starts_with("nfs")) {
      return mount.source;
    }
    return fmt::format("{} ({})", mount.source, mount.type);
  }
  if (device.exists("partition")) {
    device = device / "..";
  }
  const std::string path = device.resolved();
  return path.substr(path.rfind('/') + 1);
}

// Data that is mapped is no longer open. Programs and libraries are mapped too, and have executable parts.
std::vector<std::string> mapped_data(const Folder& process) {
  std::vector<std::string> paths;
  const std::string maps = process.text("maps");
  for (const std::string_view line : split_lines(maps)) {
    const size_t path = line.find(" /");
    if (path != std::string_view::npos && cut(line, " ").second.substr(2, 2) == "-s" &&
        !contains_any(line, "gconv|/memfd:|/SYSV")) {
      paths.emplace_back(line.substr(path + 1));
    }
  }
  return paths;
}

}  // namespace

std::vector<std::string> open_paths(const Folder& process, bool readable) {
  constexpr size_t kMostDescriptors = 1024;
  std::vector<std::string> paths;
  std::vector<std::string> names = (process / "fd").list();
  names.resize(std::min(names.size(), kMostDescriptors));
  std::array<char, PATH_MAX> target;
  for (const std::string& name : names) {
    const std::string link = process.path("fd/" + name);
    struct stat about{};
    if (readable && (lstat(link.c_str(), &about) != 0 || (about.st_mode & S_IRUSR) == 0)) {
      continue;
    }
    if (const ssize_t size = readlink(link.c_str(), target.data(), target.size()); size > 0 && target[0] == '/') {
      paths.emplace_back(target.data(), static_cast<size_t>(size));
    }
  }
  return paths;
}

std::set<JobStorage::Place> JobStorage::places_of(unsigned pid, bool readable) const {
  const Folder process = root_ / "proc" / std::to_string(pid);
  const std::vector<Mount> mounts = parse_mountinfo(process.text("mountinfo"));
  std::set<const Mount*> used;
  const auto note = [&](const std::vector<std::string>& paths) {
    for (const std::string& path : paths) {
      const Mount* deepest = nullptr;
      for (const Mount& candidate : mounts) {
        const bool holds =
            candidate.mountpoint == "/" || path == candidate.mountpoint || path.starts_with(candidate.mountpoint + "/");
        if (holds && (deepest == nullptr || candidate.mountpoint.size() >= deepest->mountpoint.size())) {
          deepest = &candidate;
        }
      }
      if (deepest != nullptr && !path.starts_with("/dev/") && !path.starts_with("/memfd:") &&
          !is_one_of(deepest->type, "proc sysfs tmpfs cgroup cgroup2")) {
        used.insert(deepest);
      }
    }
  };
  note(open_paths(process, readable));
  if (used.empty()) {
    note(mapped_data(process));
  }
  std::set<Place> places;
  for (const Mount* one : used) {
    places.emplace(one->mountpoint, disk_behind(root_, *one));
  }
  return places;
}

void JobStorage::read(const ProcessTree& tree, double now, double job_bytes) {
  constexpr size_t kMostAsked = 4;
  std::vector<unsigned> pids = tree.by_activity();
  pids.resize(std::min(pids.size(), kMostAsked));
  for (const unsigned pid : pids) {
    std::set<Place> places = places_of(pid, true);
    if (places.empty()) {
      places = places_of(pid, false);
    }
    for (const Place& place : places) {
      // Some file of the system is often open too, so another mount wins a tie.
      votes_[place] += place.first == "/" ? 0.5 : 1;
    }
  }
  if (!votes_.empty()) {
    std::tie(mount, disk) = std::ranges::max_element(votes_, {}, [](const auto& entry) { return entry.second; })->first;
  }
  find_competitor(tree, now, job_bytes);
}

void JobStorage::find_competitor(const ProcessTree& tree, double now, double job_bytes) {
  constexpr double kBetweenScans = 3;
  constexpr double kFewBytes = 1e6;
  const double seconds = now - moved_at_;
  if (is_known(moved_at_) && seconds < kBetweenScans) {
    return;
  }
  moved_at_ = now;
  const std::map<unsigned, double> before = std::exchange(moved_, {});
  std::vector<std::pair<double, unsigned>> rates;
  for (const unsigned pid : tree.other_processes()) {
    const std::string io = root_.start_of(fmt::format("proc/{}/io", pid), 512);
    const double bytes = moved_[pid] =
        find_number(io, "read_bytes").value_or(0) + find_number(io, "write_bytes").value_or(0);
    if (!before.contains(pid)) {
      continue;
    }
    const double rate = (bytes - before.at(pid)) / seconds;
    if (rate >= std::max(kFewBytes, 0.5 * job_bytes)) {
      rates.emplace_back(rate, pid);
    }
  }
  std::ranges::sort(rates, std::greater());
  for (const auto& [rate, pid] : rates) {
    if (pid == competitor_pid_) {
      return;
    }
    if (std::ranges::count(places_of(pid, false), disk, &Place::second) > 0) {
      competitor_pid_ = pid;
      competitor = fmt::format("{} (pid {}), which moves {:.0f} MB/s on that disk",
                               root_.text(fmt::format("proc/{}/comm", pid)), pid, rate / 1e6);
      return;
    }
  }
}

}  // namespace gpusleuth
