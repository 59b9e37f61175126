// nvidia-smi -q -x.

#include <pugixml.hpp>

#include <algorithm>

#include "base/text.hpp"
#include "formats/paste/gpu/smi_keys.hpp"
#include "formats/paste/parser_factories.hpp"

namespace gpusleuth::paste {
namespace {

class SmiXmlParser final : public Parser {
 public:
  explicit SmiXmlParser(OutputSection& output) : Parser(output, "nvidia-smi-xml") {}

  Recognition parse_line(const Line& line) override {
    constexpr size_t kLargestDocument = size_t{16} << 20U;
    const std::string_view text = line.text;
    if (document_.empty() && !text.starts_with("<gpu id=") &&
        !(text.starts_with('<') && contains(text, "<nvidia_smi_log>"))) {
      return possible_if(text.starts_with("<?xml") || text.starts_with("<!DOCTYPE nvidia_smi_log"));
    }
    if (!text.starts_with('<')) {
      return possible_if(line.continues);
    }
    // These lists are most of the document, and no rule needs them.
    if (!text.starts_with("<supported_graphics_clock>")) {
      source_ = line.source;
      line_starts_.emplace_back(document_.size(), line.number);
      document_.append(text);
    }
    if (contains(text, "</nvidia_smi_log>") || document_.size() > kLargestDocument) {
      finish();
    }
    return Recognition::certain;
  }

  void finish() override {
    if (document_.empty()) {
      return;
    }
    // What came before an error is kept.
    pugi::xml_document document;
    if (!document.load_buffer(document_.data(), document_.size(), pugi::parse_default | pugi::parse_fragment)) {
      section().note("nvidia-smi's XML is cut or damaged, so only the part before the damage was read");
    }
    pugi::xml_node log = document.child("nvidia_smi_log");
    // A paste may begin at a <gpu>.
    if (log.empty()) {
      log = document.root();
    }
    read_log(log, host_facts());
    document_.clear();
    line_starts_.clear();
  }

 private:
  [[nodiscard]] Evidence cite(const pugi::xml_node& node) const {
    const auto offset = static_cast<size_t>(std::max<ptrdiff_t>(node.offset_debug(), 0));
    const auto after = std::ranges::upper_bound(line_starts_, offset, {}, &std::pair<size_t, size_t>::first);
    return {std::string(source_), std::prev(after)->second,
            fmt::format("<{}>{}", node.name(), trim(node.text().get()))};
  }

  void read_log(const pugi::xml_node& log, Facts& facts) const {
    if (const pugi::xml_node node = log.child("driver_version"); !node.empty()) {
      facts.driver_version = {node.text().get(), cite(node)};
    }
    if (const pugi::xml_node node = log.child("cuda_version"); !node.empty()) {
      facts.driver_cuda = {node.text().get(), cite(node)};
    }
    const auto attached = parse_number<double>(log.child_value("attached_gpus"));
    if (attached) {
      facts.attached_gpus = {*attached, cite(log.child("attached_gpus"))};
    }
    std::vector<GpuFacts> gpus;
    for (const pugi::xml_node& element : log.children("gpu")) {
      GpuFacts& gpu = gpus.emplace_back(GpuFacts{.pci = PciAddress::parse(element.attribute("id").value())});
      gpu.listed = cite(element);
      for (const SmiKey& key : smi_keys()) {
        for (const std::string_view path : split_words(key.xml)) {
          if (const pugi::xml_node node = find(element, path); !node.empty()) {
            apply_smi_value(key, trim(node.text().get()), cite(node), gpu, facts);
          }
        }
      }
      const auto devices = element.child("mig_devices").children("mig_device");
      if (const auto count = std::distance(devices.begin(), devices.end()); count > 0) {
        gpu.set(GpuDetail::instances, static_cast<double>(count), cite(element.child("mig_devices")));
      }
    }
    add_smi_gpus(std::move(gpus), attached, facts);
  }

  // A star stands for the clock reasons' elements, which driver 535 renamed.
  static pugi::xml_node find(const pugi::xml_node& gpu, std::string_view path) {
    if (!path.starts_with('*')) {
      return gpu.first_element_by_path(std::string(path).c_str());
    }
    const pugi::xml_node node = find(gpu, fmt::format("clocks_event_reasons/clocks_event_reason_{}", path.substr(1)));
    if (node.empty()) {
      return find(gpu, fmt::format("clocks_throttle_reasons/clocks_throttle_reason_{}", path.substr(1)));
    }
    return node;
  }

  std::string document_;
  std::string_view source_;
  std::vector<std::pair<size_t, size_t>> line_starts_;  // offset and line number
};

}  // namespace

std::unique_ptr<Parser> make_smi_xml_parser(OutputSection& section) { return std::make_unique<SmiXmlParser>(section); }

}  // namespace gpusleuth::paste
