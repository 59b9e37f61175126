// lspci -t and -tv. A branch belongs to the bus that was opened last in a column to its left.

#include "base/strings/pattern.hpp"
#include "formats/paste/host/pci_names.hpp"
#include "formats/paste/parser_factories.hpp"

namespace gpusleuth::paste {
namespace {

class LspciTreeParser final : public Parser {
 public:
  explicit LspciTreeParser(OutputSection& output) : Parser(output, "lspci-tree") {}

  Recognition parse_line(const Line& line) override {
    static const Pattern start(R"(^[-+\\| ]*-\[[0-9a-f]{4}:[0-9a-f]{2}\]-)");
    static const Pattern branch(R"(^[| ]*[+\\]-(?:\[|[0-9a-f]{2}\.[0-7]))");
    static const Pattern step(
        R"(\[([0-9a-f]{4}):([0-9a-f]{2})\]|([0-9a-f]{2})\.([0-7])(?:-\[([0-9a-f]{2})(?:-[0-9a-f]{2})?\]|\s+(.*))?)");
    const std::string_view text = line.text;
    if (!contains("-+\\|", text.substr(0, 1)) || !(start.find(text) || (line.continues && branch.find(text)))) {
      return Recognition::none;
    }
    Facts& facts = host_facts();
    if (text.starts_with('-')) {
      margin_ = line.indent;
    }
    for (const Match& match : step.find_all(text)) {
      const size_t column =
          line.indent - std::min(margin_, line.indent) + static_cast<size_t>(match[0].data() - text.data());
      std::erase_if(buses_, [&](const Bus& bus) { return bus.column >= column; });
      if (!match[1].empty()) {
        buses_.push_back({column, match.whole(1, 16).value_or(0), match.whole(2, 16).value_or(0)});
      } else if (!buses_.empty()) {
        add_device(match, column, line, facts);
      }
    }
    return Recognition::certain;
  }

 private:
  struct Bus {
    size_t column = 0;
    uint32_t domain = 0;
    uint32_t number = 0;
    std::optional<PciAddress> bridge;
  };

  void add_device(const Match& match, size_t column, const Line& line, Facts& facts) {
    const Bus bus = buses_.back();
    const PciAddress address{bus.domain, bus.number, match.whole(3, 16).value_or(0), match.whole(4).value_or(0)};
    const bool is_bridge = !match[5].empty();
    std::string_view device_class;
    if (is_bridge) {
      device_class = "PCI bridge";
    }
    PciDevice device = describe_pci_device(address, device_class, match[6]);
    device.parent = bus.bridge;
    device.from = line.evidence();
    facts.virtual_machine = facts.virtual_machine || is_emulated_device(match[6]);
    if (is_bridge) {
      buses_.push_back({column, bus.domain, match.whole(5, 16).value_or(0), address});
    }
    if (device.role != PciDevice::Role::other || facts.pci.contains(address)) {
      facts.add(std::move(device));
    }
  }

  std::vector<Bus> buses_;  // from the root to the current branch
  size_t margin_ = 0;       // the indentation of the tree's first line
};

}  // namespace

std::unique_ptr<Parser> make_lspci_tree_parser(OutputSection& section) {
  return std::make_unique<LspciTreeParser>(section);
}

}  // namespace gpusleuth::paste
