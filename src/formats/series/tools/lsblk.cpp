// The table that lsblk prints, with any columns.

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/strings/pattern.hpp"
#include "base/strings/unicode.hpp"
#include "base/text.hpp"
#include "formats/series/log_parser.hpp"
#include "formats/series/log_rows.hpp"

namespace gpusleuth::series {
namespace {

constexpr std::string_view kLsblkHeadings =
    "ALIGNMENT DAX DISC-ALN DISC-GRAN DISC-MAX DISC-ZERO DISK-SEQ FSAVAIL FSROOTS FSSIZE FSTYPE FSUSE% FSUSED FSVER "
    "GROUP HCTL HOTPLUG ID ID-LINK KNAME LABEL LOG-SEC MAJ MAJ:MIN MIN MIN-IO MODE MODEL MOUNTPOINT MOUNTPOINTS MQ "
    "NAME OPT-IO OWNER PARTFLAGS PARTLABEL PARTN PARTTYPE PARTTYPENAME PARTUUID PATH PHY-SEC PKNAME PTTYPE PTUUID RA "
    "RAND REV RM RO ROTA RQ-SIZE SCHED SERIAL SIZE START STATE SUBSYSTEMS TRAN TYPE UUID VENDOR WSAME WWN ZONED";

// A word and the screen columns that it takes.
struct Word {
  std::string text;
  size_t begin = 0;
  size_t end = 0;
};

std::vector<Word> place_words(std::string_view line) {
  std::vector<Word> words;
  size_t column = 0;
  while (true) {
    const std::string_view before = line;
    const std::string_view word = consume_word(line);
    if (word.empty()) {
      return words;
    }
    column += count_characters(before.substr(0, before.size() - line.size()));
    words.push_back({std::string(word), column - count_characters(word), column});
  }
}

bool is_lsblk_header(std::string_view line) {
  const auto words = split_words(line);
  const auto known =
      std::ranges::count_if(words, [](std::string_view word) { return is_one_of(word, kLsblkHeadings); });
  return known >= 2 && static_cast<size_t>(known) * 4 >= words.size() * 3 &&
         std::ranges::any_of(words, [](std::string_view word) { return is_one_of(word, "NAME KNAME PATH"); });
}

using NamedCells = std::map<std::string, std::string>;

// Returns a value for traits::kDiskType, or "" where the columns do not show it.
std::string disk_type(const std::string& name, NamedCells& cells) {
  static const Pattern virtual_name(R"(^(?:x?vd[a-z]|[rn]bd\d))");
  static const Pattern spinning_model(R"(^(?:st\d{3,}|wdc[ _]|hgst|hu[hs]\d|toshiba[ _][dm][gqt]))");
  const std::string model = lower_case(cells["MODEL"]);
  const std::string maker = lower_case(cells["VENDOR"] + cells["SUBSYSTEMS"] + cells["TRAN"]) + model;
  if (virtual_name.find(name) || contains_any(maker,
                                              "virt|vmware|qemu|vbox|xen|msft|0x1af4|elastic "
                                              "block|elastic_block|persistentdisk|nvme_card-pd|blockvolume")) {
    return "virtual disk";
  }
  if (name.starts_with("nvme") || cells["TRAN"] == "nvme") {
    return "NVMe drive";
  }
  if (cells["ROTA"] == "0") {
    return "SSD";
  }
  // Virtual disks and RAID volumes say ROTA=1 too.
  const bool physical = is_one_of(cells["TRAN"], "sata sas ata") || spinning_model.find(model);
  if (cells["ROTA"] == "1" && physical) {
    return "spinning disk";
  }
  return "";
}

class LsblkParser final : public LogParser {
 public:
  bool parse_line(std::string_view line, std::vector<Point>& /*out*/) override {
    if (is_lsblk_header(line)) {
      header_ = place_words(line);
      squeezed_ = !contains(trim(line), "  ");
      current_disk_ = nullptr;
      return true;
    }
    NamedCells cells = cells_of(line);
    const bool understood = parse_row(cells);
    if (!understood) {
      current_disk_ = nullptr;
    } else if (current_disk_ != nullptr) {
      add_mount(*current_disk_, cells["MOUNTPOINT"]);
      add_mount(*current_disk_, cells["MOUNTPOINTS"]);
    }
    return understood;
  }

  void finish(std::vector<Point>& out) override {
    for (const auto& [name, disk] : disks_) {
      Entity entity{.kind = EntityKind::disk, .name = name};
      if (!disk.mounts.empty()) {
        entity.traits[traits::kMounts] = join(disk.mounts, ", ");
      }
      if (!disk.type.empty()) {
        entity.traits[traits::kDiskType] = disk.type;
      }
      out.push_back({0, std::make_shared<const Entity>(std::move(entity))});
    }
  }

  [[nodiscard]] std::string_view format() const override { return "lsblk"; }
  [[nodiscard]] Status check_size() const override { return check_entity_count(disks_.size()); }
  [[nodiscard]] TimeBase time_base() const override { return TimeBase::none; }

  [[nodiscard]] std::vector<std::string> notes() const override {
    if (std::ranges::any_of(disks_, [](const auto& disk) { return disk.second.rotates && disk.second.type.empty(); })) {
      return {"ROTA=1 alone does not prove a spinning disk. To tell, run lsblk -d -o NAME,ROTA,TRAN,MODEL"};
    }
    return {};
  }

 private:
  struct Disk {
    std::string type;
    bool rotates = false;
    std::vector<std::string> mounts;
  };

  // Cells may be empty or hold blanks, so a word belongs to the last heading that starts before its end.
  [[nodiscard]] NamedCells cells_of(std::string_view line) const {
    const bool in_order = squeezed_ && !contains(trim(line), "  ");
    NamedCells cells;
    size_t position = 0;
    for (const Word& word : place_words(line)) {
      if (header_.empty() || is_one_of(word.text, "│ |")) {
        continue;
      }
      while (!in_order && position + 1 < header_.size() && header_[position + 1].begin < word.end) {
        ++position;
      }
      std::string& cell = cells[header_[position].text];
      if (!cell.empty()) {
        cell += ' ';
      }
      cell += word.text;
      if (in_order && position + 1 < header_.size()) {
        ++position;
      }
    }
    return cells;
  }

  // Sets current_disk_ to the disk that the row is, or lies on. Returns whether the row was understood.
  bool parse_row(NamedCells& cells) {
    static const Pattern name_form(R"(^(├─|└─|\|-|`-)?(?:/dev/(?:mapper/)?)?([\w.:+!/-]+)(?: \(dm-\d+\))?$)");
    static const Pattern disk_form(R"(^(?:(?:s|v|xv|h)d[a-z]+|nvme\d+(?:c\d+)?n\d+|(?:mmcblk|pmem|[rn]bd)\d+)$)");
    static const Pattern partition_form(R"(^(?:([a-z]+d[a-z]+)\d+|(.*\d)p\d+)$)");
    static const Pattern other_form(R"(^(?:loop|z?ram|sr|fd|md|dm-)\d+$)");
    const auto* const named = std::ranges::find_if(kNames, [&](const char* key) { return cells.contains(key); });
    if (named == kNames.end()) {  // a further mount point of the row above
      return cells["MOUNTPOINTS"].starts_with('/') || cells.contains("FSROOTS");
    }
    const Match match = name_form.find(cells[*named]);
    if (!match || !match[1].empty()) {
      return match.found;
    }
    const std::string name = match.text(2);
    const std::string& type = cells["TYPE"];
    if (!other_form.find(name) && (type == "disk" || (type.empty() && disk_form.find(name)))) {
      add_disk(name, cells);
      return true;
    }
    // With --list there is no tree, so a partition's disk must be found by its name or by PKNAME.
    const Match partition = partition_form.find(name);
    const Match parent = partition_form.find(cells["PKNAME"]);
    current_disk_ = nullptr;
    for (const std::string& candidate :
         {partition.text(1), partition.text(2), cells["PKNAME"], parent.text(1), parent.text(2)}) {
      if (const auto found = disks_.find(candidate); found != disks_.end()) {
        current_disk_ = &found->second;
      }
    }
    return current_disk_ != nullptr || other_form.find(name) || is_one_of(type, "part lvm crypt mpath rom loop") ||
           type.starts_with("raid");
  }

  void add_disk(const std::string& name, NamedCells& cells) {
    current_disk_ = &disks_[name];
    const std::string type = disk_type(name, cells);
    // A second table may have fewer columns than the first.
    if (!type.empty() && current_disk_->type != "virtual disk") {
      current_disk_->type = type;
    }
    current_disk_->rotates = current_disk_->rotates || cells["ROTA"] == "1";
  }

  static void add_mount(Disk& disk, const std::string& mount) {
    constexpr size_t kMostMounts = 64;
    if (mount.starts_with('/') && disk.mounts.size() < kMostMounts &&
        std::ranges::find(disk.mounts, mount) == disk.mounts.end()) {
      disk.mounts.push_back(mount);
    }
  }

  static constexpr std::array kNames{"NAME", "KNAME", "PATH"};

  std::vector<Word> header_;
  bool squeezed_ = false;  // as a web page leaves it, with one blank between words
  std::map<std::string, Disk> disks_;
  Disk* current_disk_ = nullptr;
};

}  // namespace

std::unique_ptr<LogParser> make_lsblk_parser(Head head) {
  LsblkParser trial;
  std::vector<Point> disks;
  for (const std::string& line : head) {
    trial.parse_line(line, disks);
  }
  trial.finish(disks);
  // Loop devices come first, and can fill the head.
  const bool has_own_heading = std::ranges::any_of(
      head, [](const std::string& line) { return contains(line, "MAJ:MIN") && is_lsblk_header(line); });
  if (disks.empty() && !has_own_heading) {
    return nullptr;
  }
  return std::make_unique<LsblkParser>();
}

}  // namespace gpusleuth::series
