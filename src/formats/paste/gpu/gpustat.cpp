// gpustat, with any of its options.

#include "base/strings/pattern.hpp"
#include "formats/paste/parser_factories.hpp"
#include "model/facts/usage_snapshot.hpp"

namespace gpusleuth::paste {
namespace {

class GpustatParser final : public Parser {
 public:
  explicit GpustatParser(OutputSection& output) : Parser(output, "gpustat") {}

  Recognition parse_line(const Line& line) override {
    static const Pattern row(
        R"(^\[(\d{1,3})\] ([^|]*?) *\| *(\d+|\?+) ?[^\d\s|,]{0,4}C,([^|]*)\| *(\S+) */ *(\S+) MB(.*))");
    static const Pattern heading(R"(^\S+ +\w{3} \w{3} +\d+ \d\d:\d\d:\d\d \d{4}(?: +[\d.]+)?$)");
    const Match match = row.find_with_hint(line.text, " MB");
    if (!match) {
      return possible_if(contains(section().command(), "gpustat") && heading.find(line.text));
    }
    const Evidence from = line.evidence();
    GpuFacts gpu{.index = match.whole(1), .listed = from};
    // The driver's error stands in place of the name.
    if (match[2].starts_with("((")) {
      gpu.trouble = {contains(match[2], "is lost") ? GpuState::lost : GpuState::missing, from};
    } else {
      gpu.model = match[2];
    }
    gpu.set(Field::gpu_temp, match.number(3), from);
    gpu.set(Field::fb_used, match.number(5), from);
    gpu.set(Field::fb_total, match.number(6), from);
    read_load(match[4], from, gpu);
    snapshot_.set(gpu).programs = {match.text(7)};
    host_facts().add(std::move(gpu));
    return Recognition::certain;
  }

  void finish() override {
    if (!snapshot_.gpus.empty()) {
      add_usage_snapshot(host_facts(), std::exchange(snapshot_, {}));
    }
  }

 private:
  // "16 %,  76 % (E:  88 %  D:  67 %),  125 / 250 W": the fan, the utilisation, the codecs and the power.
  // Only the utilisation is always there.
  static void read_load(std::string_view text, const Evidence& from, GpuFacts& gpu) {
    static const Pattern load(R"(^(?: *\S+ %,)? *(\S+) %(?: \([^)]*\))?(?:, *([\d?]+)(?: */ *([\d?]+))? W)? *$)");
    const Match match = load.find(text);
    gpu.set(Field::gpu_util, match.number(1), from);
    gpu.set(Field::power, match.number(2), from);
    gpu.set(Field::power_limit, match.number(3), from);
  }

  UsageSnapshot snapshot_;
};

}  // namespace

std::unique_ptr<Parser> make_gpustat_parser(OutputSection& section) { return std::make_unique<GpustatParser>(section); }

}  // namespace gpusleuth::paste
