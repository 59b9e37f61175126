// nvidia-smi -q. An item is known by the heading above it, since pastes lose their indentation.

#include "base/strings/pattern.hpp"
#include "formats/paste/gpu/smi_keys.hpp"
#include "formats/paste/parser_factories.hpp"

namespace gpusleuth::paste {
namespace {

// Only nvidia-smi prints these headings, so a paste may begin at any of them.
constexpr std::string_view kOwnHeadings =
    "|ECC Errors|Volatile|Aggregate|Remapped Rows|Retired Pages|GPU Link Info|PCIe Generation|Link Width|"
    "Clocks Event Reasons|Clocks Throttle Reasons|FB Memory Usage|GPU Power Readings|Fabric|MIG Mode|";

class SmiQueryParser final : public Parser {
 public:
  explicit SmiQueryParser(OutputSection& output) : Parser(output, "nvidia-smi-q") {}

  Recognition parse_line(const Line& line) override {
    static const Pattern gpu_line(R"(^GPU ([0-9A-Fa-f]{4,8}:[0-9A-Fa-f]{2}:[0-9A-Fa-f]{2}\.\d)$)");
    const std::string_view text = line.text;
    if (contains(text, "=NVSMI LOG=")) {
      finish();
      host_facts();
      return Recognition::certain;
    }
    if (const Match match = gpu_line.find_with_hint(text, "GPU ")) {
      host_facts();
      start_gpu({.pci = PciAddress::parse(match[1]), .listed = line.evidence()});
      return Recognition::certain;
    }
    const size_t colon = std::min(text.find(" :"), text.find(": "));
    if (colon == std::string_view::npos) {
      return read_heading(line);
    }
    return read_item(trim(text.substr(0, colon)), trim(text.substr(colon + 2)), line);
  }

  void finish() override {
    if (!gpus_.empty()) {
      add_smi_gpus(std::exchange(gpus_, {}), std::exchange(attached_, {}), host_facts());
    }
  }

 private:
  void start_gpu(GpuFacts gpu) {
    constexpr size_t kMostGpus = 256;
    if (gpus_.size() >= kMostGpus) {
      finish();
    }
    gpus_.push_back(std::move(gpu));
    heading_.clear();
    in_mig_device_ = false;
    seen_.clear();
  }

  Recognition read_heading(const Line& line) {
    constexpr size_t kLongestHeading = 48;
    const std::string_view text = line.text;
    const bool own = text.size() <= kLongestHeading && contains(kOwnHeadings, fmt::format("|{}|", text));
    if (!own &&
        (!line.continues || text.size() > kLongestHeading || text[0] < 'A' || text[0] > 'z' || text[0] == '[')) {
      return Recognition::none;
    }
    // A MIG device has memory and ECC items of its own, up to the GPU's accounting mode.
    in_mig_device_ = in_mig_device_ || text == "MIG Device";
    if (text == "Volatile" || text == "Aggregate") {
      ecc_period_ = text;
    }
    if (text == "Single Bit" || text == "Double Bit") {
      heading_ = fmt::format("{} {}", ecc_period_, text);
    } else {
      heading_ = text;
    }
    if (own) {
      return Recognition::certain;
    }
    return Recognition::possible;
  }

  Recognition read_item(std::string_view key, std::string_view value, const Line& line) {
    if (read_host_item(key, value, line)) {
      return Recognition::certain;
    }
    in_mig_device_ = in_mig_device_ && key != "Accounting Mode";
    const SmiKey* known = nullptr;
    if (line.continues && !key.empty()) {
      known = find_smi_key(heading_, key);
    } else if (!key.empty()) {
      known = find_smi_key("", key);
    }
    // Other tools have a product name and a serial number too.
    if (known == nullptr || (!line.continues && (key == "Product Name" || key == "Serial Number"))) {
      return possible_if(line.continues);
    }
    if (in_mig_device_) {
      return Recognition::certain;
    }
    Facts& facts = host_facts();
    // Through grep the GPUs' own lines are gone, and the next GPU shows by an item that comes again.
    const std::string item = fmt::format("{}/{}", heading_, key);
    if (gpus_.empty() || (!gpus_.back().pci && seen_.contains(item))) {
      const std::string heading = heading_;
      start_gpu({});
      heading_ = heading;
    }
    seen_.insert(item);
    GpuFacts& gpu = gpus_.back();
    apply_smi_value(*known, value, line.evidence(), gpu, facts);
    if (!gpu.pci && gpus_.size() > 1) {
      attached_ = static_cast<double>(gpus_.size());
    }
    return Recognition::certain;
  }

  bool read_host_item(std::string_view key, std::string_view value, const Line& line) {
    // nvbandwidth prints a driver version too, with no blank before the colon.
    if (!contains(line.text, " :") || !leading_number(value)) {
      return false;
    }
    if (key == "Driver Version" || key == "KMD Version") {
      host_facts().driver_version = {std::string(cut(value, " ").first), line.evidence()};
    } else if (key == "CUDA Version" || key == "CUDA UMD Version") {
      host_facts().driver_cuda = {std::string(cut(value, " ").first), line.evidence()};
    } else if (key == "Attached GPUs") {
      finish();
      attached_ = leading_number(value);
      host_facts().attached_gpus = {attached_.value_or(0), line.evidence()};
    } else {
      return false;
    }
    return true;
  }

  std::vector<GpuFacts> gpus_;
  std::optional<double> attached_;
  std::string heading_;
  std::string ecc_period_;      // "Volatile" or "Aggregate", whichever came last
  std::set<std::string> seen_;  // the items of the current GPU
  bool in_mig_device_ = false;
};

}  // namespace

std::unique_ptr<Parser> make_smi_query_parser(OutputSection& section) {
  return std::make_unique<SmiQueryParser>(section);
}

}  // namespace gpusleuth::paste
