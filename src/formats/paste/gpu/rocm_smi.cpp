// rocm-smi: its table, and the lines of its --show options.

#include <algorithm>

#include "base/strings/pattern.hpp"
#include "formats/paste/gpu/amd_items.hpp"
#include "formats/paste/gpu/amd_parser.hpp"
#include "formats/paste/parser_factories.hpp"

namespace gpusleuth::paste {
namespace {

class RocmSmiParser final : public AmdToolParser {
 public:
  explicit RocmSmiParser(OutputSection& output) : AmdToolParser(output, "rocm-smi") {}

  Recognition parse_line(const Line& line) override {
    static const Pattern item(R"(^GPU\[(\d+)\]\s*:\s*(?:(.*?):(?:\s+(.*))?|.*)$)");
    const std::string_view text = line.text;
    if (contains(text, "ROCm System Management Interface")) {
      host_facts();
      return Recognition::certain;
    }
    if (const Match match = item.find_with_hint(text, "GPU[")) {
      select_gpu(match.whole(1));
      apply_rocm_smi_item(match[2], match[3], line.evidence(), selected_gpu(line));
      return Recognition::certain;
    }
    if (is_digit(text[0]) && read_row(line)) {
      return Recognition::certain;
    }
    if (line.continues) {
      return read_other(line);
    }
    return Recognition::none;
  }

 private:
  // The columns differ with every release, so values are known by their units and their order.
  bool read_row(const Line& line) {
    static const Pattern row(
        R"(^(\d+) +(.*?)(?:([\d.]+)(?:\xc2?\xb0|\?+)?[cC]|N/A) +(?:([\d.]+)W|N/A) +(.*?)(?:(\d+)Mhz|None|N/A) +(?:\d+Mhz|None|N/A) .* (?:([\d.]+)W|Unsupported|N/A) +(\S+) +(?:(\d+)%|N/A)$)");
    static const Pattern device_id(R"(0x([0-9a-f]{4}))");
    static const Pattern partition(R"([A-Z]PX, (\d+))");
    const Match match = row.find_with_hint(line.text, "%");
    if (!match) {
      return read_old_row(line);
    }
    const Evidence from = line.evidence();
    // A partition's row repeats its socket's readings.
    if (const auto part = partition.find(match[5]).number(1); part > 0 && has_selected_gpu()) {
      selected_gpu(line).set(GpuDetail::instances, part.value_or(0) + 1, from);
      return true;
    }
    select_gpu(match.whole(1));
    GpuFacts& known = selected_gpu(line);
    if (known.model.empty()) {
      known.model = amd_model_name(device_id.find(match[2])[1]);
    }
    known.set(Field::gpu_temp, match.number(3), from);
    known.set(Field::power, match.number(4), from);
    known.set(Field::sm_clock, match.number(6), from);
    known.set(Field::power_limit, match.number(7), from);
    known.set(Field::gpu_util, match.number(9), from);
    snapshot().set(known).memory_share = divided(leading_number(match[8]), 100);
    return true;
  }

  // Before ROCm 3 the table ended in overdrive columns.
  bool read_old_row(const Line& line) {
    static const Pattern row(R"(^(\d+) +([\d.]+)c +(?:([\d.]+)W|N/A) +(?:(\d+)Mhz|N/A) )");
    const Match match = row.find(line.text);
    if (match) {
      select_gpu(match.whole(1));
      GpuFacts& known = selected_gpu(line);
      known.set(Field::gpu_temp, match.number(2), line.evidence());
      known.set(Field::power, match.number(3), line.evidence());
      known.set(Field::sm_clock, match.number(4), line.evidence());
    }
    return match.found;
  }

  Recognition read_other(const Line& line) {
    static const Pattern ras_block(R"(^([A-Z0-9_]+) +ENABLED +(\d+) +(\d+)$)");
    const std::string_view text = line.text;
    if (text.starts_with("Driver version: ")) {
      host_facts().driver_version = {std::string(cut(text, ": ").second), line.evidence()};
    } else if (const Match block = ras_block.find(text); block && has_selected_gpu()) {
      apply_amd_smi_item(block[1], "CORRECTABLE_COUNT", block[2], line.evidence(), selected_gpu(line));
      apply_amd_smi_item(block[1], "UNCORRECTABLE_COUNT", block[3], line.evidence(), selected_gpu(line));
    } else if (has_selected_gpu() && text.starts_with("AMD ")) {
      selected_gpu(line).model = text;
    } else {
      return possible_if(text.starts_with('=') || text.starts_with('(') ||
                         contains_any(text, "Temp|Name (|GPU0|DISABLED"));
    }
    return Recognition::certain;
  }
};

}  // namespace

std::unique_ptr<Parser> make_rocm_smi_parser(OutputSection& section) {
  return std::make_unique<RocmSmiParser>(section);
}

}  // namespace gpusleuth::paste
