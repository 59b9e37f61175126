// ibstat, ibstatus, ibv_devinfo, ibv_devices, rdma link and ibdev2netdev.

#include "base/strings/pattern.hpp"
#include "formats/paste/parser_factories.hpp"

namespace gpusleuth::paste {
namespace {

std::string_view without_leading(std::string_view text, std::string_view prefix) {
  if (text.starts_with(prefix)) {
    text.remove_prefix(prefix.size());
  }
  return text;
}

// "PORT_ACTIVE (4)", "4: ACTIVE", "Active" and "LINK_UP" each become one upper-case word.
std::string state_word(std::string_view text) {
  if (contains(text, ":")) {
    text = trim(cut(text, ":").second);
  } else {
    text = trim(cut(text, " (").first);
  }
  std::string word = upper_case(without_leading(text, "PORT_"));
  std::erase(word, '_');
  if (word == "INITIALIZING") {
    return "INIT";
  }
  return word;
}

// ibv_devinfo prints "port: 1", and ibstat "Port 1:". `key` is in lower case.
std::optional<unsigned> port_number(std::string_view key, std::string_view value) {
  if (key == "port") {
    return parse_number<unsigned>(value);
  }
  return parse_number<unsigned>(cut(key, "port ").second);
}

class RdmaPortsParser final : public Parser {
 public:
  using Parser::Parser;

  Recognition parse_line(const Line& line) override {
    if (read_one_line_port(line) || read_device(line)) {
      return Recognition::certain;
    }
    if (line.text.starts_with("ibpanic:") || line.text.starts_with("ibwarn:")) {
      section().note("ibstat stopped at an error, so it may have left ports out: " + line.evidence().text);
      return Recognition::possible;
    }
    if (!line.continues || !card_) {
      return Recognition::none;
    }
    if (read_item(line, *card_)) {
      return Recognition::certain;
    }
    return possible_if(contains(line.text, ":"));
  }

  void finish() override {
    if (RdmaPort port = std::exchange(port_, std::nullopt).value_or(RdmaPort()); !port.state.empty()) {
      // A port that is down prints a rate all the same.
      if (port.state == "DOWN") {
        port.rate = std::nullopt;
      }
      section().facts(format_).add(std::move(port));
    }
    lanes_.reset();
  }

 private:
  // Reads the formats that have one line for each port: rdma link, ibdev2netdev and ibv_devices.
  bool read_one_line_port(const Line& line) {
    static const Pattern rdma_link(
        R"(^(?:link |\d+/\d+: )?(\w+)/(\d+):? .*?state (\w+) physical_state (\w+)(?: netdev (\S+))?)");
    static const Pattern netdev(
        R"(^(?:([0-9a-f]{4}:[0-9a-f:.]+) )?(\w+) (?:.* )?port (\d+) (?:\((\w+) *\) )?==> (\S+) \((\w+)\))");
    static const Pattern listed(R"(^(\w+)\s+[0-9a-f]{16}$)");
    const std::string_view text = line.text;
    if (const Match link = rdma_link.find_with_hint(text, "physical_state")) {
      section()
          .facts("rdma-link")
          .add(RdmaPort{.device = link.text(1),
                        .port = link.whole(2).value_or(1),
                        .state = state_word(link[3]),
                        .physical_state = state_word(link[4]),
                        .netdev = link.text(5),
                        .from = line.evidence()});
    } else if (const Match map = netdev.find_with_hint(text, "==>")) {
      RdmaPort& port = section()
                           .facts("ibdev2netdev")
                           .add(RdmaPort{.device = map.text(2),
                                         .port = map.whole(3).value_or(1),
                                         .netdev = map.text(5),
                                         .pci = PciAddress::parse(map[1]),
                                         .from = line.evidence()});
      if (!map[4].empty()) {
        port.state = state_word(map[4]);
      } else if (port.state.empty() && map[6] == "Up") {
        port.state = "ACTIVE";
      } else if (port.state.empty() && !map[5].starts_with("ib")) {
        // Up and Down describe the IP interface, and an InfiniBand port works even while that is down.
        port.state = "DOWN";
      }
    } else if (text.starts_with("device") && text.ends_with("node GUID")) {
      finish();
      card_.reset();
      section().facts("ibv_devices");
    } else if (const Match device = listed.find(text); device && line.continues && !card_) {
      section().facts("ibv_devices").add(RdmaPort{.device = device.text(1), .from = line.evidence()});
    } else {
      return false;
    }
    return true;
  }

  // Reads the first line of a device in ibstat, ibv_devinfo or ibstatus.
  bool read_device(const Line& line) {
    static const Pattern start(R"(^(?:CA:? '([^']+)'|hca_id:\s*(\S+)|Infiniband device '([^']+)' port (\d+) status))");
    const Match match = start.find(line.text);
    if (!match) {
      return false;
    }
    finish();
    if (!match[1].empty()) {
      format_ = "ibstat";
    } else if (!match[2].empty()) {
      format_ = "ibv_devinfo";
    } else {
      format_ = "ibstatus";
    }
    section().facts(format_);
    card_ = RdmaPort{.device = match.text(1) + match.text(2) + match.text(3), .port = match.whole(4).value_or(1)};
    return true;
  }

  bool read_item(const Line& line, RdmaPort& card) {
    const auto [written_key, written_value] = cut(line.text, ":");
    const std::string key = lower_case(trim(written_key));
    const std::string_view value = trim(written_value);
    if (key == "ca type" || key == "vendor_part_id") {
      card.type = without_leading(value, "MT");
    } else if (key == "system image guid" || key == "sys_image_guid") {
      card.card = without_leading(value, "0x");
      std::erase(card.card, ':');
    } else if (const auto number = port_number(key, value)) {
      finish();
      card.port = *number;
    } else if (port_) {
      return read_port_item(key, value, line, *port_);
    } else {
      return read_port_item(key, value, line, card);
    }
    return true;
  }

  bool read_port_item(const std::string& key, std::string_view value, const Line& line, RdmaPort& port) {
    if (key == "state") {
      RdmaPort opened = card_.value_or(RdmaPort());
      finish();
      opened.state = state_word(value);
      opened.from = {std::string(line.source), line.number, fmt::format("{}: {}", opened.name(), line.evidence().text)};
      port_ = std::move(opened);
    } else if (key == "physical state" || key == "phys_state" || key == "phys state") {
      port.physical_state = state_word(value);
    } else if (key == "link layer" || key == "link_layer") {
      port.link_layer = value;
    } else if (key == "active_width") {
      lanes_ = leading_number(value);
    } else if (key == "rate" || (key == "active_speed" && lanes_)) {
      port.rate = leading_number(value);
      // ibv_devinfo gives the speed of one lane.
      if (key == "active_speed") {
        port.rate = scaled(port.rate, lanes_.value_or(1));
      }
      port.rate_from = {std::string(line.source), line.number,
                        fmt::format("{}: {}", port.name(), line.evidence().text)};
    } else {
      return false;
    }
    return true;
  }

  std::string_view format_;
  std::optional<RdmaPort> card_;  // what its ports have in common
  std::optional<RdmaPort> port_;
  std::optional<double> lanes_;
};

}  // namespace

std::unique_ptr<Parser> make_rdma_ports_parser(OutputSection& section) {
  return std::make_unique<RdmaPortsParser>(section);
}

}  // namespace gpusleuth::paste
