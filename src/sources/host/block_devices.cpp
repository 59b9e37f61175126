#include <algorithm>
#include <cerrno>
#include <set>

#include "formats/system/mounts.hpp"
#include "sources/host/host_readers.hpp"

namespace gpusleuth {
namespace {

// In lsblk's words.
std::string type_of(const Folder& disk, std::string_view name) {
  if (name.starts_with("dm-")) {
    const std::string uuid = disk.text("dm/uuid");
    if (contains(uuid, "-")) {
      return lower_case(cut(uuid, "-").first);
    }
    return "dm";
  }
  if (const std::string level = disk.text("md/level"); !level.empty()) {
    return level;
  }
  if (name.starts_with("loop")) {
    return "loop";
  }
  if (disk.text("device/type") == "5") {
    return "rom";
  }
  return "disk";
}

// From the buses on the way to the device.
std::string_view transport_of(const Folder& disk, std::string_view name) {
  constexpr auto kMarks = std::to_array<std::pair<std::string_view, std::string_view>>({{"/usb", "usb"},
                                                                                        {"/ata", "sata"},
                                                                                        {"/end_device-", "sas"},
                                                                                        {"/rport-", "fc"},
                                                                                        {"/session", "iscsi"},
                                                                                        {"/virtio", "virtio"},
                                                                                        {"/mmc_host", "mmc"},
                                                                                        {"/vbd-", "xen"}});
  if (name.starts_with("nvme")) {
    return "nvme";
  }
  const std::string path = disk.resolved();
  const std::string_view buses = cut(path, "/sys/devices").second;
  const auto* mark = std::ranges::find_if(kMarks, [&](const auto& pair) { return contains(buses, pair.first); });
  if (mark != kMarks.end()) {
    return mark->second;
  }
  if (name.starts_with("vd")) {
    return "virtio";
  }
  return "";
}

// Bind mounts of single folders are left out: on a Kubernetes node they come and go by the hundred.
void add_mounts(const std::vector<Mount>& mounts, const std::string& disk, const std::string& partition,
                const std::string& number, Samples& samples) {
  std::set<std::string_view> seen;
  for (const Mount& mount : mounts) {
    // btrfs reports a number of its own making, and its subvolumes as folders.
    const std::string& device = partition.empty() ? disk : partition;
    const bool btrfs = mount.type == "btrfs" && mount.source == "/dev/" + device;
    if (((mount.number == number && mount.root == "/") || btrfs) && seen.insert(mount.mountpoint).second) {
      add(samples, Metric::disk_mount_info, 1, disk, partition, mount.mountpoint, mount.type);
    }
  }
}

}  // namespace

Status read_block_devices(const Folder& root, Samples& samples) {
  const Folder disks = root / "sys/block";
  const bool foreign = root.path() != "/" && root.exists("proc/1/mountinfo");
  const std::vector<Mount> mounts = parse_mountinfo(root.text(foreign ? "proc/1/mountinfo" : "proc/self/mountinfo"));
  for (const std::string& entry : disks.list()) {
    const Folder disk = disks / entry;
    std::string name = entry;
    std::ranges::replace(name, '!', '/');
    const auto bytes = scaled(disk.number("size"), 512);
    if ((name.starts_with("loop") && bytes == 0) || name.starts_with("ram") || disk.text("hidden") == "1") {
      continue;
    }
    const std::string number = disk.text("dev");
    const std::string model = disk.text(name.starts_with("dm-") ? "dm/name" : "device/model");
    add(samples, Metric::disk_info, 1, name, number, type_of(disk, name), transport_of(disk, name), model,
        disk.text("queue/rotational"), disk.text("removable"), disk.text("ro"));
    add(samples, Metric::disk_size, bytes, name);
    add_mounts(mounts, name, "", number, samples);
    for (const std::string& child : disk.list()) {
      if (child.starts_with(entry)) {
        add_mounts(mounts, name, child, (disk / child).text("dev"), samples);
      }
    }
  }
  if (!disks.exists()) {
    return fail_system(disks.path(), ENOENT);
  }
  return {};
}

}  // namespace gpusleuth
