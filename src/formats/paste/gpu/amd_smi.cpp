// amd-smi: its summary, metric, static, list, monitor and xgmi.

#include <algorithm>

#include "base/strings/pattern.hpp"
#include "formats/paste/gpu/amd_items.hpp"
#include "formats/paste/gpu/amd_parser.hpp"
#include "formats/paste/parser_factories.hpp"

namespace gpusleuth::paste {
namespace {

class AmdSmiParser final : public AmdToolParser {
 public:
  explicit AmdSmiParser(OutputSection& output) : AmdToolParser(output, "amd-smi") {}

  Recognition parse_line(const Line& line) override {
    const std::string_view text = line.text;
    if (text.starts_with('|')) {
      if (read_summary(line)) {
        return Recognition::certain;
      }
      return possible_if(line.continues);
    }
    if (const auto index = parse_number<unsigned>(cut(text, "GPU: ").second); index && text.starts_with("GPU: ")) {
      select_gpu(index);
      heading_.clear();
      selected_gpu(line);
      return Recognition::certain;
    }
    if (read_monitor_header(text) || read_links(line) || (line.continues && read_monitor_row(line))) {
      return Recognition::certain;
    }
    if (line.continues) {
      return read_item(line);
    }
    return Recognition::none;
  }

 private:
  Recognition read_item(const Line& line) {
    static const Pattern item(R"(^([A-Z][A-Z0-9_ ]*):(?: +(.*))?$)");
    const Match match = item.find(line.text);
    if (!match || !has_selected_gpu()) {
      return possible_if(match || contains(line.text, "bdf"));
    }
    if (match[2].empty()) {
      heading_ = match[1];
      return Recognition::possible;
    }
    if (heading_ == "DRIVER" && match[1] == "VERSION") {
      host_facts().driver_version = {match.text(2), line.evidence()};
      return Recognition::certain;
    }
    if (apply_amd_smi_item(heading_, match[1], match[2], line.evidence(), selected_gpu(line))) {
      return Recognition::certain;
    }
    return Recognition::possible;
  }

  // The table that amd-smi prints without arguments has two rows for each GPU.
  bool read_summary(const Line& line) {
    static const Pattern driver(R"(amdgpu version: *(\d[\d.]*))");
    static const Pattern first(
        R"(^\| *([0-9a-f]{4}:[0-9a-f:.]+) +(.*?) *\| *(?:\d+ %|N/A) +(?:(\d+) \S*C|N/A) +(\S+) +(?:(\d+)/(\d+) W)?)");
    static const Pattern second(R"(^\| *(\d+) +\S+ +\S+ +\S+ *\| *(?:(\d+) %|N/A) .*?(?:(\d+)/(\d+) MB)? *\|$)");
    const Evidence from = line.evidence();
    if (contains(line.text, "AMD-SMI ")) {
      Facts& facts = host_facts();
      if (const Match match = driver.find(line.text)) {
        facts.driver_version = {match.text(1), from};
      }
    } else if (const Match top = first.find(line.text)) {
      summary_ = {.vendor = Vendor::amd, .pci = PciAddress::parse(top[1]), .model = top.text(2), .listed = from};
      set_junction_temperature(*summary_, top.number(3), from);
      summary_->set(Field::ecc_dbe_volatile, top.number(4), from);
      summary_->set(Field::power, top.number(5), from);
      summary_->set(Field::power_limit, top.number(6), from);
    } else if (const Match bottom = second.find(line.text); bottom && summary_) {
      summary_->index = bottom.whole(1);
      summary_->set(Field::gpu_util, bottom.number(2), from);
      summary_->set(Field::fb_used, bottom.number(3), from);
      summary_->set(Field::fb_total, bottom.number(4), from);
      // A further partition has its socket's address with another function.
      GpuFacts whole = std::exchange(summary_, std::nullopt).value_or(GpuFacts());
      if (Facts& facts = host_facts(); !whole.pci || whole.pci->function == 0 || facts.gpu_at(whole.pci) == nullptr) {
        snapshot().set(facts.add(std::move(whole)));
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
    host_facts();
    return true;
  }

  bool read_monitor_row(const Line& line) {
    static const Pattern cell(R"(N/A|[\d.]+(?:/ *[\d.]+)?(?: (?:W|\S{0,2}C|%|MHz|[MG]B|Mb/s))?)");
    if (columns_.empty() || line.text[0] > '9') {
      return false;
    }
    const std::vector<Match> cells = cell.find_all(line.text);
    if (cells.size() != columns_.size()) {
      return false;
    }
    const auto value = [&](std::string_view column) -> std::optional<unsigned> {
      const auto at = static_cast<size_t>(std::ranges::find(columns_, column) - columns_.begin());
      if (at < cells.size()) {
        return cells[at].whole(0);
      }
      return std::nullopt;
    };
    // The row of a further partition repeats its GPU's readings.
    if (value("XCP") > 0) {
      return true;
    }
    select_gpu(value("GPU"));
    GpuFacts& known = selected_gpu(line);
    // The junction's temperature may have stood in for the GPU's, and the next round of --watch must replace it.
    known.readings.erase(Field::gpu_temp);
    for (size_t at = 0; at < cells.size(); ++at) {
      // A clock without its unit was cut, perhaps inside the number.
      if (!contains(columns_[at], "_CL") || cells[at][0].ends_with("MHz")) {
        apply_amd_smi_item("MONITOR", columns_[at], cells[at][0], line.evidence(), known);
      }
    }
    snapshot().set(known);
    return true;
  }

  // "GPU0 0000:08:00.0 U U D X": up, down, disabled.
  bool read_links(const Line& line) {
    static const Pattern row(R"(^GPU(\d+)\s+([0-9a-f]{4}:[0-9a-f:.]+)((?:\s+(?:[UDX]|SELF|N/A))+)$)");
    const Match match = row.find_with_hint(line.text, "GPU");
    if (!match) {
      return false;
    }
    select_gpu(match.whole(1));
    GpuFacts& known = selected_gpu(line);
    known.pci = PciAddress::parse(match[2]);
    known.links.clear();
    unsigned link = 0;
    for (const std::string_view state : split_words(match[3])) {
      if (state == "U" || state == "D") {
        known.links[link] = {static_cast<double>(state == "U"), line.evidence()};
      }
      ++link;
    }
    return true;
  }

  std::string heading_;
  std::vector<std::string> columns_;  // of `monitor`
  std::optional<GpuFacts> summary_;   // from a GPU's first row, until its second comes
};

}  // namespace

std::unique_ptr<Parser> make_amd_smi_parser(OutputSection& section) { return std::make_unique<AmdSmiParser>(section); }

}  // namespace gpusleuth::paste
