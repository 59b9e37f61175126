// nvidia-smi -L, and nvlink -s and -e, which name each GPU in the same way.

#include "base/strings/pattern.hpp"
#include "formats/paste/parser_factories.hpp"

namespace gpusleuth::paste {
namespace {

// From Blackwell there are also packet counts, and FEC counts that grow on every sound link.
std::optional<ErrorCount::Kind> kind_of(std::string_view counter) {
  if (contains_any(counter, "Recovery Errors|recovery failed|recovery successful|link integrity|Effective Errors")) {
    return ErrorCount::Kind::link_recovery;
  }
  if (contains_any(counter, "Replay Errors|CRC|Rx Errors|Rx General Errors|Symbol Errors|Malformed|overrun")) {
    return ErrorCount::Kind::link_corrected;
  }
  return std::nullopt;
}

class NvlinkParser final : public Parser {
 public:
  using Parser::Parser;

  Recognition parse_line(const Line& line) override {
    static const Pattern named(R"(^GPU (\d+): (.+?) \(UUID: ([^)]*)(\)?))");
    const std::string_view text = line.text;
    if (const Match match = named.find_with_hint(text, "(UUID: ")) {
      finish();
      current_ = {.index = match.whole(1), .model = match.text(2)};
      // Without its closing bracket the UUID was cut.
      if (!match[4].empty()) {
        current_->uuid = match[3];
      }
      current_->listed = line.evidence();
      format_ = "nvidia-smi-L";
      return Recognition::certain;
    }
    if (current_ && text.starts_with("MIG ") && contains(text, "Device")) {
      current_->set(GpuDetail::instances, current_->get(GpuDetail::instances).value_or(0) + 1, line.evidence());
      return Recognition::certain;
    }
    if (contains(text, "all links are in")) {
      gpu("nvlink-status").no_active_link = line.evidence();
      return Recognition::certain;
    }
    if (text.starts_with("Link ")) {
      return read_link(line);
    }
    return Recognition::none;
  }

  void finish() override {
    if (std::optional<GpuFacts> done = std::exchange(current_, std::nullopt)) {
      section().facts(format_).add(std::move(*done));
    }
  }

 private:
  // Returns the current GPU. The lines under its name show which of the formats this is.
  GpuFacts& gpu(std::string_view format) {
    format_ = format;
    if (current_) {
      return *current_;
    }
    return current_.emplace();
  }

  Recognition read_link(const Line& line) {
    static const Pattern state(R"(^Link (\d{1,2}): (?:([\d.]+) GB/s|<in[aA]ctive>)$)");
    static const Pattern counter(R"(^Link (\d{1,2}): (.+): (\d+)$)");
    if (const Match match = state.find(line.text)) {
      gpu("nvlink-status").links[match.whole(1).value_or(0)] = {match.number(2).value_or(0), line.evidence()};
      return Recognition::certain;
    }
    const Match match = counter.find(line.text);
    const auto kind = kind_of(match[2]);
    if (!kind) {
      return possible_if(line.continues);
    }
    const std::string name = fmt::format("link {} {}", match[1], match[2]);
    merge_count(gpu("nvlink-errors").errors, {*kind, name, match.number(3).value_or(0), line.evidence()});
    return Recognition::certain;
  }

  std::optional<GpuFacts> current_;
  std::string_view format_;
};

}  // namespace

std::unique_ptr<Parser> make_nvlink_parser(OutputSection& section) { return std::make_unique<NvlinkParser>(section); }

}  // namespace gpusleuth::paste
