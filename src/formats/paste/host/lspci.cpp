// lspci at any verbosity, whole or through grep.

#include "base/strings/pattern.hpp"
#include "formats/paste/host/pci_names.hpp"
#include "formats/paste/parser.hpp"
#include "model/facts/setup_message.hpp"
#include "model/hardware/pcie_link.hpp"

namespace gpusleuth::paste {
namespace {

constexpr std::string_view kLspciFormat = "lspci";

class LspciParser final : public Parser {
 public:
  using Parser::Parser;

  Claim parse_line(const Line& line) override {
    static const Pattern header(R"(^((?:[0-9a-f]{4,5}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]) ([^:]+): (.*))");
    const std::string_view text = line.text;
    if (const Match match = contains(text.substr(0, 13), ".") ? header.find(text) : Match()) {
      start_device(match, line);
      return Claim::yes;
    }
    if (read_link(line) || read_acs(line) || (line.continues && current_ && read_detail(line, *current_))) {
      return Claim::yes;
    }
    if (line.continues && text.starts_with("Capabilities: <access denied>")) {
      section().note("lspci ran without root, so it shows no links and no ACS");
    }
    return loose_if(line.continues && text.find_first_of(":+-=") != std::string_view::npos);
  }

  void finish() override {
    flush();
    if (devices_.empty()) {
      return;
    }
    Facts& facts = section().facts(kLspciFormat);
    for (auto& [address, device] : devices_) {
      const auto parent = bridge_to_bus_.find({address.domain, address.bus});
      if (parent == bridge_to_bus_.end()) {
        device.parent = std::nullopt;
      } else {
        device.parent = parent->second;
      }
    }
    // A bug report's one listing has the bridges, and another the devices.
    for (auto& [address, device] : devices_) {
      if (device.role != PciDevice::Role::other) {
        facts.add(std::move(device));
      }
    }
  }

 private:
  void flush() {
    constexpr size_t kMostDevices = 16384;
    if (current_ && devices_.size() < kMostDevices) {
      PciDevice& device = *current_;
      if (named_) {
        devices_.insert_or_assign(device.pci, std::move(device));
      } else {
        section().facts(kLspciFormat).unnamed_pci.push_back(std::move(device));
      }
    }
    current_.reset();
    last_item_ = 0;
  }

  void start_device(const Match& match, const Line& line) {
    flush();
    Facts& facts = section().facts(kLspciFormat);
    facts.virtual_machine = facts.virtual_machine || is_emulated_device(match[3]);
    current_ = describe_pci_device(PciAddress::parse_short(match[1]).value_or(PciAddress()), match[2], match[3]);
    current_->from = line.evidence();
    if (contains(match[3], "(rev ff)")) {
      current_->unresponsive = line.evidence();
    }
    named_ = true;
    verbose_ = false;
  }

  // Within a device come LnkCap, LnkSta and ACSCtl, once each. Else grep has dropped the next device's name.
  PciDevice& device_for(int item, const Line& line) {
    if (current_ && item > last_item_) {
      last_item_ = item;
      return *current_;
    }
    flush();
    named_ = false;
    last_item_ = item;
    const bool is_nvidia = contains_any(section().command(), "10de|10DE");
    return current_.emplace(
        PciDevice{.role = is_nvidia ? PciDevice::Role::nvidia_gpu : PciDevice::Role::other, .from = line.evidence()});
  }

  bool read_link(const Line& line) {
    static const Pattern link(R"(^Lnk(Cap|Sta):\s.*?Speed ([\d.]+GT/s|unknown)[^,]*, Width x(\d+)( \(downgraded)?)");
    const Match match = line.text.starts_with("Lnk") ? link.find(line.text) : Match();
    if (match) {
      const bool capability = match[1] == "Cap";
      PciDevice& device = device_for(capability ? 1 : 2, line);
      std::optional<PcieLink>& figures = capability ? device.capability : device.status;
      figures = PcieLink{leading_number(match[2]), pcie_width(match.number(3)), line.evidence(), !match[4].empty()};
    }
    return match.found;
  }

  // ACSCap has the same flags, and says only what could be turned on.
  bool read_acs(const Line& line) {
    if (!line.text.starts_with("ACSCtl:") || !contains(line.text, "CmpltRedir")) {
      return false;
    }
    device_for(3, line).set_acs(contains(line.text, "ReqRedir+"), contains(line.text, "CmpltRedir+"), line.evidence());
    return true;
  }

  bool read_detail(const Line& line, PciDevice& device) {
    const auto [key, value] = cut(line.text, ":");
    if (key == "Bus" && named_) {
      if (const auto bus = parse_number<uint32_t>(cut(value, "secondary=").second.substr(0, 2), 16);
          bus > device.pci.bus) {
        bridge_to_bus_[{device.pci.domain, bus.value_or(0)}] = device.pci;
      }
    } else if (key == "NUMA node") {
      device.numa_node = parse_number<int>(value);
    } else if (key == "Kernel driver in use") {
      device.driver = trim(value);
    } else if (key == "Kernel modules") {
      // It follows the driver's line, so here none is bound. Through grep that would prove nothing.
      device.driver = device.driver || !verbose_ ? device.driver : "";
    } else if (key == "Control" || key == "Flags") {
      verbose_ = true;
    } else if (line.text.starts_with("!!! Unknown header type 7f")) {
      device.unresponsive = line.evidence();
    } else if (device.is_gpu() && contains(line.text, "Memory at <unassigned>")) {
      add_setup_message(section().facts(kLspciFormat), {SetupFault::bar_unassigned, {}, line.evidence(), device.pci});
    } else {
      return false;
    }
    return true;
  }

  PciTree devices_;
  std::map<std::pair<uint32_t, uint32_t>, PciAddress> bridge_to_bus_;  // by domain and bus
  std::optional<PciDevice> current_;
  bool named_ = false;
  bool verbose_ = false;
  int last_item_ = 0;
};

}  // namespace

std::unique_ptr<Parser> make_lspci_parser(Section& section) { return std::make_unique<LspciParser>(section); }

}  // namespace gpusleuth::paste
