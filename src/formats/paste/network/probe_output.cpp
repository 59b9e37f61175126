// What our own probes print: a path, a colon, and how a copy along it went.

#include <algorithm>

#include "base/strings/pattern.hpp"
#include "formats/paste/parser.hpp"

namespace gpusleuth::paste {
namespace {

constexpr std::string_view kProbeOutputFormat = "gpusleuth-probe";
constexpr size_t kMostResults = 16384;

class ProbeParser final : public Parser {
 public:
  using Parser::Parser;

  Claim parse_line(const Line& line) override {
    static const Pattern heading(R"(^Probing (\d{1,3}) of (\d{1,3}) GPUs through CUDA$)");
    static const Pattern model(R"(^GPU (\d{1,3}) is an? (.+)$)");
    static const Pattern result(R"(^(?:(?:host|GPU (\d{1,3})) to (?:host|GPU (\d{1,3}))|the start of CUDA): (.+)$)");
    if (const Match start = line.text.starts_with("Probing ") ? heading.find(line.text) : Match()) {
      finish();
      gpus_ = start.whole(2).value_or(0);
      section().facts(kProbeOutputFormat);
      return Claim::yes;
    }
    if (gpus_ == 0 || ++results_ > kMostResults) {
      return Claim::no;
    }
    if (const Match named = model.find(line.text)) {
      models_[named.whole(1).value_or(0)] = named[2];
      return Claim::yes;
    }
    const Match match = result.find(line.text);
    if (match && take_result(match.whole(1), match.whole(2), match[3], line)) {
      return Claim::yes;
    }
    return Claim::no;
  }

  void finish() override {
    for (CopyTest& test : std::exchange(tests_, {})) {
      section().facts(kProbeOutputFormat).copy_tests.push_back(std::move(test));
    }
    models_.clear();
  }

 private:
  using End = std::optional<unsigned>;  // absent for the host

  bool take_result(End from, End to, std::string_view text, const Line& line) {
    static const Pattern speed(R"(^([\d.]+) GB/s(?:, ([\d.]+) us|, of ([\d.]+) by its clock)?(, through the host)?$)");
    static const Pattern link(R"(^under load its link is Gen(\d) x(\d+)$)");
    static const Pattern error(R"(^CUDA error (\d+))");
    if (const Match copy = speed.find(text); copy && (from || to)) {
      CopyTest& test = test_for(from, to, !copy[4].empty());
      test.peak = copy.number(3);
      test.cells.push_back({from && to ? *from : 0, to.value_or(from.value_or(0)), copy.number(1).value_or(0),
                            line.evidence(), copy.number(2)});
    } else if (const Match loaded = link.find(text); loaded && to) {
      GpuFacts gpu{.index = to};
      gpu.set(Field::pcie_gen, loaded.number(1), line.evidence());
      gpu.set(Field::pcie_width, loaded.number(2), line.evidence());
      gpu.set(Detail::link_loaded, 1, line.evidence());
      section().facts(kProbeOutputFormat).add(std::move(gpu));
    } else if (const Match code = error.find(text); code || text.starts_with("corrupt") || text.starts_with("hangs")) {
      using enum CopyFault::Kind;
      section()
          .facts(kProbeOutputFormat)
          .copy_faults.push_back(
              {code ? failed : (text.starts_with("hangs") ? hung : corrupt), from, to, code.whole(1), line.evidence()});
    } else {
      return text == "started";
    }
    return true;
  }

  // GPUs of two models are no siblings, so each model has a test of its own.
  CopyTest& test_for(End from, End to, bool staged) {
    using enum CopyTest::Path;
    const std::string& one = models_[from.value_or(to.value_or(0))];
    const std::string& other = models_[to.value_or(from.value_or(0))];
    CopyTest wanted{host, from ? "GPU to host" : "host to GPU", one == other ? one : "", gpus_};
    if (from && to) {
      wanted.path = from == to ? memory : (staged ? peer_through_host : peer);
      if (from == to) {
        wanted.name = "GPU memory";
      } else {
        wanted.name = (staged ? "GPU to GPU through the host" : "GPU to GPU");
      }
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

std::unique_ptr<Parser> make_probe_parser(Section& section) { return std::make_unique<ProbeParser>(section); }

}  // namespace gpusleuth::paste
