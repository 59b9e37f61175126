// lspci at any verbosity, whole or through grep.

#include "base/strings/pattern.hpp"
#include "formats/paste/host/pci_names.hpp"
#include "formats/paste/parser_factories.hpp"
#include "model/facts/setup_message.hpp"
#include "model/hardware/pcie_link.hpp"

namespace gpusleuth::paste {
namespace {

class LspciParser final : public Parser {
 public:
  explicit LspciParser(OutputSection& output) : Parser(output, "lspci") {}

  Recognition parse_line(const Line& line) override {
    static const Pattern header(R"(^((?:[0-9a-f]{4,5}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]) ([^:]+): (.*))");
    const std::string_view text = line.text;
    if (const Match match = header.find_with_hint(text, ".")) {
      start_device(match, line);
      return Recognition::certain;
    }
    if (read_link(line) || read_acs(line) || (line.continues && current_ && read_detail(line, *current_))) {
      return Recognition::certain;
    }
    if (line.continues && text.starts_with("Capabilities: <access denied>")) {
      section().note("lspci ran without root, so it shows no links and no ACS");
    }
    return possible_if(line.continues && text.find_first_of(":+-=") != std::string_view::npos);
  }

  void finish() override {
    finish_device();
    if (devices_.empty()) {
      return;
    }
    Facts& facts = host_facts();
    // Parents are looked up only now, since a bug report has the bridges in one listing and the devices in another.
    for (auto& [address, device] : devices_) {
      const auto parent = bridge_to_bus_.find({address.domain, address.bus});
      if (parent != bridge_to_bus_.end()) {
        device.parent = parent->second;
      }
    }
    for (auto& [address, device] : devices_) {
      if (device.role != PciDevice::Role::other) {
        facts.add(std::move(device));
      }
    }
  }

 private:
  // The lines that are read of a device, in the order in which lspci prints them.
  enum class Item : uint8_t { none, link_capability, link_status, acs_control };

  void finish_device() {
    constexpr size_t kMostDevices = 16384;
    if (current_ && devices_.size() < kMostDevices) {
      PciDevice& device = *current_;
      if (named_) {
        devices_.insert_or_assign(device.pci, std::move(device));
      } else {
        host_facts().unnamed_pci.push_back(std::move(device));
      }
    }
    current_.reset();
    last_item_ = Item::none;
  }

  void start_device(const Match& match, const Line& line) {
    finish_device();
    Facts& facts = host_facts();
    facts.virtual_machine = facts.virtual_machine || is_emulated_device(match[3]);
    current_ = describe_pci_device(PciAddress::parse_short(match[1]).value_or(PciAddress()), match[2], match[3]);
    current_->from = line.evidence();
    if (contains(match[3], "(rev ff)")) {
      current_->unresponsive = line.evidence();
    }
    named_ = true;
    verbose_ = false;
  }

  // Returns the device that the line is about. An item that comes again or out of order belongs to the next device,
  // whose name grep has dropped.
  PciDevice& device_for(Item item, const Line& line) {
    if (current_ && item > last_item_) {
      last_item_ = item;
      return *current_;
    }
    finish_device();
    named_ = false;
    last_item_ = item;
    PciDevice& device = current_.emplace(PciDevice{.role = PciDevice::Role::other, .from = line.evidence()});
    // As after lspci -d 10de:, which lists only NVIDIA's devices.
    if (contains_any(section().command(), "10de|10DE")) {
      device.role = PciDevice::Role::nvidia_gpu;
    }
    return device;
  }

  bool read_link(const Line& line) {
    static const Pattern link(R"(^Lnk(Cap|Sta):\s.*?Speed ([\d.]+GT/s|unknown)[^,]*, Width x(\d+)( \(downgraded)?)");
    const Match match = link.find_with_hint(line.text, "Lnk");
    if (!match) {
      return false;
    }
    PcieLink figures{leading_number(match[2]), pcie_width(match.number(3)), line.evidence(), !match[4].empty()};
    if (match[1] == "Cap") {
      device_for(Item::link_capability, line).capability = std::move(figures);
    } else {
      device_for(Item::link_status, line).status = std::move(figures);
    }
    return true;
  }

  // ACSCap has the same flags, and says only what could be turned on.
  bool read_acs(const Line& line) {
    if (!line.text.starts_with("ACSCtl:") || !contains(line.text, "CmpltRedir")) {
      return false;
    }
    device_for(Item::acs_control, line)
        .set_acs(contains(line.text, "ReqRedir+"), contains(line.text, "CmpltRedir+"), line.evidence());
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
      // This comes after the driver's line, so if there was none, no driver is bound. After grep that proves nothing.
      if (!device.driver && verbose_) {
        device.driver = "";
      }
    } else if (key == "Control" || key == "Flags") {
      verbose_ = true;
    } else if (line.text.starts_with("!!! Unknown header type 7f")) {
      device.unresponsive = line.evidence();
    } else if (device.is_gpu() && contains(line.text, "Memory at <unassigned>")) {
      add_setup_message(host_facts(), {SetupFault::bar_unassigned, {}, line.evidence(), device.pci});
    } else {
      return false;
    }
    return true;
  }

  PciTree devices_;
  std::map<std::pair<uint32_t, uint32_t>, PciAddress> bridge_to_bus_;  // by domain and bus
  std::optional<PciDevice> current_;
  bool named_ = false;    // the current device's first line was seen
  bool verbose_ = false;  // it has lines that grep would have dropped
  Item last_item_ = Item::none;
};

}  // namespace

std::unique_ptr<Parser> make_lspci_parser(OutputSection& section) { return std::make_unique<LspciParser>(section); }

}  // namespace gpusleuth::paste
