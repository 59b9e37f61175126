#include <algorithm>
#include <cerrno>
#include <functional>

#include "formats/system/cgroup.hpp"
#include "formats/system/key_values.hpp"
#include "formats/system/procfs.hpp"
#include "sources/host/host_readers.hpp"
#include "sources/host/kept_files.hpp"

namespace gpusleuth {
namespace {

// One cgroup in one hierarchy.
struct CgroupPlace {
  Folder mount;
  std::string path;

  [[nodiscard]] Folder folder() const { return mount / path; }

  // Returns the lowest limit of this cgroup and its ancestors, since a parent's limit binds its children too.
  [[nodiscard]] std::optional<double> tightest(
      const std::function<std::optional<double>(const Folder&)>& limit_of) const {
    std::optional<double> least;
    for (std::string_view rest = path;; rest = rest.substr(0, rest.rfind('/'))) {
      if (const auto limit = limit_of(mount / rest)) {
        least = std::min(*limit, least.value_or(*limit));
      }
      if (!contains(rest, "/")) {
        return least;
      }
    }
  }
};

class CgroupReader {
 public:
  using Membership = std::map<std::string, std::string, std::less<>>;

  // `membership` is empty for a cgroup given by name.
  CgroupReader(const Folder& root, std::string name, Membership membership, Samples& samples)
      : root_(root), name_(std::move(name)), membership_(std::move(membership)), samples_(samples) {}

  // Returns whether the cgroup exists.
  bool read() {
    const size_t before = samples_.size();
    if (const auto unified = find("", {""}); unified && unified->mount.exists("cgroup.controllers")) {
      read_v2(*unified);
      return true;
    }
    read_v1();
    return samples_.size() > before;
  }

 private:
  template <class... Labels>
  void put(Metric metric, std::optional<double> value, Labels&&... labels) {
    add(samples_, metric, value, name_, std::forward<Labels>(labels)...);
  }

  // Finds the cgroup in the first of the mounts that has it. It also sets the name under which put() adds samples,
  // because under version 1 a process can be in another cgroup for each controller.
  std::optional<CgroupPlace> find(std::string_view controller, std::initializer_list<std::string_view> mounts) {
    const auto member = membership_.find(controller);
    if (member != membership_.end()) {
      name_ = member->second;
    } else if (!membership_.empty()) {
      name_ = "/";
    }
    for (const std::string_view mount : mounts) {
      CgroupPlace place{root_ / "sys/fs/cgroup" / mount, name_};
      if (place.folder().exists()) {
        return place;
      }
      // A container without a cgroup namespace has its own cgroup mounted as the top.
      if (member != membership_.end() && !controller.empty() && place.mount.exists()) {
        return CgroupPlace{place.mount, "/"};
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] std::string device_name(std::string_view number) const {
    const std::string uevent = root_.text(fmt::format("sys/dev/block/{}/uevent", number));
    return std::string(find_value(uevent, "DEVNAME").value_or(number));
  }

  void read_v2(const CgroupPlace& place) {
    const Folder group = place.folder();
    const std::string cpu = kept_text(group, "cpu.stat");
    put(Metric::cgroup_cpu_limit,
        place.tightest([](const Folder& f) { return parse_cpu_max(kept_text(f, "cpu.max")); }));
    put(Metric::cgroup_cpus,
        place.tightest([](const Folder& f) { return count_cpu_list(kept_text(f, "cpuset.cpus.effective")); }));
    put(Metric::cgroup_cpu_seconds, divided(find_number(cpu, "usage_usec"), 1e6));
    put(Metric::cgroup_cpu_periods, find_number(cpu, "nr_periods"));
    put(Metric::cgroup_throttled_periods, find_number(cpu, "nr_throttled"));
    put(Metric::cgroup_throttled_seconds, divided(find_number(cpu, "throttled_usec"), 1e6));

    put(Metric::cgroup_memory_limit,
        place.tightest([](const Folder& f) { return parse_memory_limit(kept_text(f, "memory.max")); }));
    put(Metric::cgroup_memory_high,
        place.tightest([](const Folder& f) { return parse_memory_limit(kept_text(f, "memory.high")); }));
    put(Metric::cgroup_memory_used, kept_number(group, "memory.current"));
    const std::string events = kept_text(group, "memory.events");
    for (const std::string_view event : {"high", "max", "oom_kill"}) {
      put(Metric::cgroup_memory_events, find_number(events, event), event);
    }

    const auto by_device = [&](std::string_view file, Metric bytes, std::string_view byte_key, Metric operations,
                               std::string_view operation_key) {
      const std::string text = kept_text(group, file);
      for (const DeviceLine& line : parse_device_lines(text)) {
        const std::string device = device_name(line.number);
        for (const std::string_view way : {"read", "write"}) {
          put(bytes, find_assigned(line.rest, fmt::format("{}{}", way[0], byte_key)), device, way);
          put(operations, find_assigned(line.rest, fmt::format("{}{}", way[0], operation_key)), device, way);
        }
      }
    };
    by_device("io.stat", Metric::cgroup_io_bytes, "bytes", Metric::cgroup_io_operations, "ios");
    by_device("io.max", Metric::cgroup_io_byte_limit, "bps", Metric::cgroup_io_operation_limit, "iops");
    read_group_pressure(group);
  }

  void read_group_pressure(const Folder& group) {
    for (const std::string_view resource : {"cpu", "memory", "io"}) {
      const std::string text = kept_text(group, fmt::format("{}.pressure", resource));
      for (const Pressure& pressure : parse_pressure(text)) {
        put(Metric::cgroup_pressure_seconds, pressure.stalled_seconds, resource, pressure.tasks);
      }
    }
  }

  void read_v1() {
    if (const auto place = find("cpu", {"cpu", "cpu,cpuacct"})) {
      put(Metric::cgroup_cpu_limit, place->tightest([](const Folder& f) {
        return parse_cpu_max(kept_text(f, "cpu.cfs_quota_us") + " " + kept_text(f, "cpu.cfs_period_us"));
      }));
      const std::string cpu = kept_text(place->folder(), "cpu.stat");
      put(Metric::cgroup_cpu_periods, find_number(cpu, "nr_periods"));
      put(Metric::cgroup_throttled_periods, find_number(cpu, "nr_throttled"));
      put(Metric::cgroup_throttled_seconds, divided(find_number(cpu, "throttled_time"), 1e9));
    }
    if (const auto place = find("cpuacct", {"cpuacct", "cpu,cpuacct"})) {
      put(Metric::cgroup_cpu_seconds, divided(kept_number(place->folder(), "cpuacct.usage"), 1e9));
    }
    if (const auto place = find("cpuset", {"cpuset"})) {
      put(Metric::cgroup_cpus, count_cpu_list(kept_text(place->folder(), "cpuset.effective_cpus")));
    }
    if (const auto place = find("memory", {"memory"})) {
      const Folder group = place->folder();
      put(Metric::cgroup_memory_limit,
          place->tightest([](const Folder& f) { return parse_memory_limit(kept_text(f, "memory.limit_in_bytes")); }));
      put(Metric::cgroup_memory_used, kept_number(group, "memory.usage_in_bytes"));
      put(Metric::cgroup_memory_events, kept_number(group, "memory.failcnt"), "max");
      put(Metric::cgroup_memory_events, find_number(kept_text(group, "memory.oom_control"), "oom_kill"), "oom_kill");
    }
    if (const auto place = find("blkio", {"blkio"})) {
      read_blkio(place->folder());
    }
  }

  void read_blkio(const Folder& group) {
    for (const auto& [file, metric] : {std::pair("blkio.throttle.io_service_bytes", Metric::cgroup_io_bytes),
                                       std::pair("blkio.throttle.io_serviced", Metric::cgroup_io_operations)}) {
      std::string text = kept_text(group, fmt::format("{}_recursive", file));
      if (text.empty()) {
        text = kept_text(group, file);
      }
      for (const DeviceLine& line : parse_device_lines(text)) {
        if (const auto [way, count] = cut(line.rest, " "); way == "Read" || way == "Write") {
          put(metric, parse_number<double>(count), device_name(line.number), lower_case(way));
        }
      }
    }
    for (const std::string_view way : {"read", "write"}) {
      for (const auto& [unit, metric] :
           {std::pair("bps", Metric::cgroup_io_byte_limit), std::pair("iops", Metric::cgroup_io_operation_limit)}) {
        const std::string text = kept_text(group, fmt::format("blkio.throttle.{}_{}_device", way, unit));
        for (const DeviceLine& line : parse_device_lines(text)) {
          put(metric, parse_number<double>(line.rest), device_name(line.number), way);
        }
      }
    }
  }

  const Folder& root_;
  std::string name_;
  Membership membership_;
  Samples& samples_;
};

}  // namespace

Status read_cgroups(const Folder& root, const std::vector<std::string>& paths, Samples& samples) {
  Status status;
  for (const std::string& path : paths) {
    if (!CgroupReader(root, path, {}, samples).read()) {
      status = fail("there is no cgroup {} under {}", path, root.path("sys/fs/cgroup"));
    }
  }
  if (!paths.empty()) {
    return status;
  }
  if (!CgroupReader(root, "/", parse_cgroup_membership(root.text("proc/self/cgroup")), samples).read()) {
    return fail(Error{"the agent's own cgroup is not visible", ENOENT});
  }
  return {};
}

void read_cgroup_of(const Folder& root, unsigned pid, Samples& samples) {
  if (auto membership = parse_cgroup_membership(root.text(fmt::format("proc/{}/cgroup", pid))); !membership.empty()) {
    CgroupReader(root, "/", std::move(membership), samples).read();
  }
}

}  // namespace gpusleuth
