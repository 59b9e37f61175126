#include <algorithm>
#include <cerrno>

#include "formats/system/mounts.hpp"
#include "formats/system/procfs.hpp"
#include "sources/host/host_readers.hpp"
#include "sources/host/kept_files.hpp"

namespace gpusleuth {
namespace {

template <class Parser>
Status parse_file(const Folder& root, std::string_view name, Samples& samples, Parser parse) {
  const auto text = read_kept(root, name);
  if (!text) {
    return fail(text.error());
  }
  if (const Status parsed = parse(*text, samples); !parsed) {
    return fail_at(root.path(name), parsed.error());
  }
  return {};
}

// Like parse_file(), for a source's second file. Its absence does not mean that the host lacks the whole source.
template <class Parser>
Status parse_file_if_present(const Folder& root, std::string_view name, Samples& samples, Parser parse) {
  Status status = parse_file(root, name, samples, parse);
  if (!status && status.error().code == ENOENT) {
    return {};
  }
  return status;
}

// Without /sys, as in a copied tree, by the kernel's naming: sda1 and nvme0n1p2, but not nvme0n1, dm-1 or md0.
bool looks_like_partition(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  if (stem.size() == name.size() || stem.size() < 2) {
    return false;
  }
  const bool lettered =
      stem.starts_with("sd") || stem.starts_with("vd") || stem.starts_with("xvd") || stem.starts_with("hd");
  return lettered || (stem.back() == 'p' && parse_number<unsigned>(stem.substr(stem.size() - 2, 1)));
}

}  // namespace

Status read_cpu(const Folder& root, Samples& samples) {
  if (Status status = parse_file(root, "proc/stat", samples, parse_proc_stat); !status) {
    return status;
  }
  return parse_file_if_present(root, "proc/loadavg", samples, parse_loadavg);
}

Status read_memory(const Folder& root, Samples& samples) {
  if (Status status = parse_file(root, "proc/meminfo", samples, parse_meminfo); !status) {
    return status;
  }
  return parse_file_if_present(root, "proc/vmstat", samples, parse_vmstat);
}

Status read_pressure(const Folder& root, Samples& samples) {
  const size_t before = samples.size();
  for (const std::string_view resource : {"cpu", "memory", "io"}) {
    const std::string text = kept_text(root / "proc/pressure", resource);
    for (const Pressure& pressure : parse_pressure(text)) {
      add(samples, Metric::host_pressure_seconds, pressure.stalled_seconds, resource, pressure.tasks);
      add(samples, Metric::host_pressure_ratio, pressure.recent_ratio, resource, pressure.tasks);
    }
  }
  if (samples.size() == before) {
    return fail(Error{"the kernel does not report pressure stalls; boot it with psi=1", ENOENT});
  }
  return {};
}

Status read_disk_traffic(const Folder& root, Samples& samples) {
  std::vector<std::string> disks = (root / "sys/block").list();
  for (std::string& name : disks) {
    std::ranges::replace(name, '!', '/');
  }
  const auto whole_disk = [&](std::string_view name) {
    if (disks.empty()) {
      return !looks_like_partition(name);
    }
    return std::ranges::find(disks, name) != disks.end();
  };
  return parse_file(root, "proc/diskstats", samples,
                    [&](std::string_view text, Samples& out) { return parse_diskstats(text, whole_disk, out); });
}

Status read_network_traffic(const Folder& root, Samples& samples) {
  // A host's /proc mounted in a container still shows the reader's own network under /proc/net.
  const bool foreign = root.path() != "/" && root.exists("proc/1/net/dev");
  return parse_file(root, foreign ? "proc/1/net/dev" : "proc/net/dev", samples, parse_net_dev);
}

Status read_network_links(const Folder& root, Samples& samples) {
  const Folder interfaces = root / "sys/class/net";
  for (const std::string& name : interfaces.list()) {
    if (const auto megabits = (interfaces / name).number("speed"); megabits > 0) {
      add(samples, Metric::network_speed, scaled(megabits, 1e6 / 8), name, (interfaces / name).text("duplex"));
    }
  }
  if (!interfaces.exists()) {
    return fail_system(interfaces.path(), ENOENT);
  }
  return {};
}

Status read_nfs(const Folder& root, Samples& samples) {
  // In a container, the host's first process sees the host's mounts, but only root may read its file.
  const bool foreign = root.path() != "/";
  auto text = root.read(foreign ? "proc/1/mountstats" : "proc/self/mountstats");
  if (!text && foreign) {
    text = root.read("proc/self/mountstats");
  }
  if (!text) {
    return fail(text.error());
  }
  const size_t before = samples.size();
  parse_mountstats(*text, samples);
  if (samples.size() == before) {
    return fail(Error{"nothing is mounted over NFS", ENOENT});
  }
  return {};
}

}  // namespace gpusleuth
