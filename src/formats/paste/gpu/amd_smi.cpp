// amd-smi: its summary, metric, static, list, monitor and xgmi.

#include <algorithm>

#include "base/strings/pattern.hpp"
#include "formats/paste/gpu/amd_items.hpp"
#include "formats/paste/parser.hpp"
#include "model/facts/usage_snapshot.hpp"

namespace gpusleuth::paste {
namespace {

constexpr std::string_view kAmdSmiFormat = "amd-smi";

class AmdSmiParser final : public Parser {
 public:
  using Parser::Parser;

  Claim parse_line(const Line& line) override {
    const std::string_view text = line.text;
    if (text.starts_with('|')) {
      if (read_summary(line)) {
        return Claim::yes;
      }
      return loose_if(line.continues);
    }
    if (const auto index = text.starts_with("GPU: ") ? parse_number<unsigned>(text.substr(5)) : std::nullopt) {
      current_ = index;
      heading_.clear();
      gpu(line);
      return Claim::yes;
    }
    if (read_monitor_header(text) || read_links(line) || (line.continues && read_monitor_row(line))) {
      return Claim::yes;
    }
    if (line.continues) {
      return read_item(line);
    }
    return Claim::no;
  }

  void finish() override {
    if (!snapshot_.gpus.empty()) {
      add_usage_snapshot(section().facts(kAmdSmiFormat), std::exchange(snapshot_, {}));
    }
  }

 private:
  GpuFacts& gpu(const Line& line) {
    GpuFacts& known = section().facts(kAmdSmiFormat).add(GpuFacts{.vendor = Vendor::amd, .index = current_});
    known.listed = known.listed.value_or(line.evidence());
    return known;
  }

  Claim read_item(const Line& line) {
    static const Pattern item(R"(^([A-Z][A-Z0-9_ ]*):(?: +(.*))?$)");
    const Match match = item.find(line.text);
    if (!match || !current_) {
      return loose_if(match || contains(line.text, "bdf"));
    }
    if (match[2].empty()) {
      heading_ = match[1];
      return Claim::loose;
    }
    if (heading_ == "DRIVER" && match[1] == "VERSION") {
      section().facts(kAmdSmiFormat).driver_version = {match.text(2), line.evidence()};
      return Claim::yes;
    }
    if (apply_amd_smi_item(heading_, match[1], match[2], line.evidence(), gpu(line))) {
      return Claim::yes;
    }
    return Claim::loose;
  }

  bool read_summary(const Line& line) {
    static const Pattern driver(R"(amdgpu version: *(\d[\d.]*))");
    static const Pattern first(
        R"(^\| *([0-9a-f]{4}:[0-9a-f:.]+) +(.*?) *\| *(?:\d+ %|N/A) +(?:(\d+) \S*C|N/A) +(\S+) +(?:(\d+)/(\d+) W)?)");
    static const Pattern second(R"(^\| *(\d+) +\S+ +\S+ +\S+ *\| *(?:(\d+) %|N/A) .*?(?:(\d+)/(\d+) MB)? *\|$)");
    const Evidence from = line.evidence();
    if (contains(line.text, "AMD-SMI ")) {
      Facts& facts = section().facts(kAmdSmiFormat);
      if (const Match match = driver.find(line.text)) {
        facts.driver_version = {match.text(1), from};
      }
    } else if (const Match top = first.find(line.text)) {
      summary_ = {.vendor = Vendor::amd, .pci = PciAddress::parse(top[1]), .model = top.text(2), .listed = from};
      set_junction_temperature(*summary_, top.number(3), from);
      summary_->set(Field::ecc_dbe_volatile, top.number(4), from);
      summary_->set(Field::power, top.number(5), from);
      summary_->set(Field::power_limit, top.number(6), from);
    } else if (const Match bottom = summary_ ? second.find(line.text) : Match(); bottom && summary_) {
      summary_->index = bottom.whole(1);
      summary_->set(Field::gpu_util, bottom.number(2), from);
      summary_->set(Field::fb_used, bottom.number(3), from);
      summary_->set(Field::fb_total, bottom.number(4), from);
      // A further partition has its socket's address with another function.
      GpuFacts whole = std::exchange(summary_, std::nullopt).value_or(GpuFacts());
      if (Facts& facts = section().facts(kAmdSmiFormat);
          !whole.pci || whole.pci->function == 0 || facts.gpu_at(whole.pci) == nullptr) {
        snapshot_.set(facts.add(std::move(whole)));
      }
    } else {
      return false;
    }
    return true;
  }

  bool read_monitor_header(std::string_view text) {
    if ((!text.starts_with("GPU ") && !text.starts_with("TIMESTAMP ")) ||
        !contains_any(text, " POWER| GPU_T| GFX_|GFX%|_ECC|VRAM_US") || contains_any(text, ":|NAME")) {
      return false;
    }
    const auto words = split_words(text);
    columns_.assign(words.begin(), words.end());
    section().facts(kAmdSmiFormat);
    return true;
  }

  bool read_monitor_row(const Line& line) {
    static const Pattern cell(R"(N/A|[\d.]+(?:/ *[\d.]+)?(?: (?:W|\S{0,2}C|%|MHz|[MG]B|Mb/s))?)");
    const std::vector<Match> cells =
        columns_.empty() || line.text[0] > '9' ? std::vector<Match>() : cell.find_all(line.text);
    if (cells.empty() || cells.size() != columns_.size()) {
      return false;
    }
    const auto value = [&](std::string_view column) -> std::optional<unsigned> {
      const auto at = static_cast<size_t>(std::ranges::find(columns_, column) - columns_.begin());
      if (at < cells.size()) {
        return cells[at].whole(0);
      }
      return std::nullopt;
    };
    if (value("XCP") > 0) {
      return true;
    }
    current_ = value("GPU");
    GpuFacts& known = gpu(line);
    // The next round of --watch must replace a temperature that only stood in.
    known.readings.erase(Field::gpu_temp);
    for (size_t at = 0; at < cells.size(); ++at) {
      // A clock without its unit was cut, perhaps inside the number.
      if (!contains(columns_[at], "_CL") || cells[at][0].ends_with("MHz")) {
        apply_amd_smi_item("MONITOR", columns_[at], cells[at][0], line.evidence(), known);
      }
    }
    snapshot_.set(known);
    return true;
  }

  // "GPU0 0000:08:00.0 U U D X": up, down, disabled.
  bool read_links(const Line& line) {
    static const Pattern row(R"(^GPU(\d+)\s+([0-9a-f]{4}:[0-9a-f:.]+)((?:\s+(?:[UDX]|SELF|N/A))+)$)");
    const Match match = line.text.starts_with("GPU") ? row.find(line.text) : Match();
    if (!match) {
      return false;
    }
    current_ = match.whole(1);
    GpuFacts& known = gpu(line);
    known.pci = PciAddress::parse(match[2]);
    known.links.clear();
    unsigned link = 0;
    for (const std::string_view state : split_words(match[3])) {
      if (state == "U" || state == "D") {
        known.links[link] = {state == "U" ? 1.0 : 0.0, line.evidence()};
      }
      ++link;
    }
    return true;
  }

  UsageSnapshot snapshot_;
  std::optional<unsigned> current_;
  std::string heading_;
  std::vector<std::string> columns_;
  std::optional<GpuFacts> summary_;
};

}  // namespace

std::unique_ptr<Parser> make_amd_smi_parser(Section& section) { return std::make_unique<AmdSmiParser>(section); }

}  // namespace gpusleuth::paste
