// What our own probes print: a path, a colon, and how a copy along it went.

#include <algorithm>

#include "base/strings/pattern.hpp"
#include "formats/paste/parser_factories.hpp"

namespace gpusleuth::paste {
namespace {

constexpr size_t kMostResults = 16384;

class ProbeParser final : public Parser {
 public:
  explicit ProbeParser(OutputSection& output) : Parser(output, "gpusleuth-probe") {}

  Recognition parse_line(const Line& line) override {
    static const Pattern heading(R"(^Probing (\d{1,3}) of (\d{1,3}) GPUs through CUDA$)");
    static const Pattern model(R"(^GPU (\d{1,3}) is an? (.+)$)");
    static const Pattern result(R"(^(?:(?:host|GPU (\d{1,3})) to (?:host|GPU (\d{1,3}))|the start of CUDA): (.+)$)");
    if (const Match start = heading.find_with_hint(line.text, "Probing ")) {
      finish();
      gpus_ = start.whole(2).value_or(0);
      host_facts();
      return Recognition::certain;
    }
    if (gpus_ == 0 || ++results_ > kMostResults) {
      return Recognition::none;
    }
    if (const Match named = model.find(line.text)) {
      models_[named.whole(1).value_or(0)] = named[2];
      return Recognition::certain;
    }
    const Match match = result.find(line.text);
    return certain_if(match && read_result(match.whole(1), match.whole(2), match[3], line));
  }

  void finish() override {
    for (CopyTest& test : std::exchange(tests_, {})) {
      host_facts().copy_tests.push_back(std::move(test));
    }
    models_.clear();
  }

 private:
  using End = std::optional<unsigned>;  // a GPU's index, or absent for the host

  bool read_result(End from, End to, std::string_view text, const Line& line) {
    static const Pattern speed(R"(^([\d.]+) GB/s(?:, ([\d.]+) us|, of ([\d.]+) by its clock)?(, through the host)?$)");
    static const Pattern link(R"(^under load its link is Gen(\d) x(\d+)$)");
    static const Pattern error(R"(^CUDA error (\d+))");
    if (const Match copy = speed.find(text); copy && (from || to)) {
      CopyTest& test = test_for(from, to, !copy[4].empty());
      test.peak = copy.number(3);
      // A copy to or from the host stands in row 0, in its GPU's column.
      unsigned row = 0;
      if (from && to) {
        row = *from;
      }
      test.cells.push_back(
          {row, to.value_or(from.value_or(0)), copy.number(1).value_or(0), line.evidence(), copy.number(2)});
    } else if (const Match loaded = link.find(text); loaded && to) {
      GpuFacts gpu{.index = to};
      gpu.set(Field::pcie_gen, loaded.number(1), line.evidence());
      gpu.set(Field::pcie_width, loaded.number(2), line.evidence());
      gpu.set(GpuDetail::link_loaded, 1, line.evidence());
      host_facts().add(std::move(gpu));
    } else if (const Match code = error.find(text)) {
      host_facts().copy_faults.push_back({CopyFault::Kind::failed, from, to, code.whole(1), line.evidence()});
    } else if (text.starts_with("hangs")) {
      host_facts().copy_faults.push_back({CopyFault::Kind::hung, from, to, std::nullopt, line.evidence()});
    } else if (text.starts_with("corrupt")) {
      host_facts().copy_faults.push_back({CopyFault::Kind::corrupt, from, to, std::nullopt, line.evidence()});
    } else {
      return text == "started";
    }
    return true;
  }

  // Only GPUs of one model can be compared with each other, so each model has a test of its own.
  CopyTest& test_for(End from, End to, bool staged) {
    using enum CopyTest::Path;
    const std::string& one = models_[from.value_or(to.value_or(0))];
    const std::string& other = models_[to.value_or(from.value_or(0))];
    CopyTest wanted{.gpus = gpus_};
    if (one == other) {
      wanted.model = one;
    }
    if (!from || !to) {
      wanted.path = host;
      wanted.name = from ? "GPU to host" : "host to GPU";
    } else if (from == to) {
      wanted.path = memory;
      wanted.name = "GPU memory";
    } else if (staged) {
      wanted.path = peer_through_host;
      wanted.name = "GPU to GPU through the host";
    } else {
      wanted.path = peer;
      wanted.name = "GPU to GPU";
    }
    const auto known = std::ranges::find_if(
        tests_, [&](const CopyTest& test) { return test.name == wanted.name && test.model == wanted.model; });
    if (known != tests_.end()) {
      return *known;
    }
    return tests_.emplace_back(std::move(wanted));
  }

  unsigned gpus_ = 0;
  size_t results_ = 0;
  std::map<unsigned, std::string> models_;
  std::vector<CopyTest> tests_;
};

}  // namespace

std::unique_ptr<Parser> make_probe_parser(OutputSection& section) { return std::make_unique<ProbeParser>(section); }

}  // namespace gpusleuth::paste
