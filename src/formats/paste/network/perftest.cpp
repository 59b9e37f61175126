// ib_write_bw, and perftest's other bandwidth tests.

#include "base/strings/pattern.hpp"
#include "formats/paste/parser_factories.hpp"

namespace gpusleuth::paste {
namespace {

class PerftestParser final : public Parser {
 public:
  explicit PerftestParser(OutputSection& output) : Parser(output, "ib_write_bw") {}

  Recognition parse_line(const Line& line) override {
    const std::string_view text = line.text;
    if (text.ends_with("BW Test")) {
      finish();
      test().bidirectional = test().bidirectional || contains(text, "Bidirectional");
      return Recognition::certain;
    }
    // These come before the heading or after it, by version.
    if (contains_any(text, "initializing CUDA|cuMemAlloc|allocated GPU buffer|Using ROCm Device|Picking device No")) {
      if (test_ && test_->best) {
        finish();
      }
      gpu_memory_ = true;
      return Recognition::certain;
    }
    if (contains(text, "BW average[")) {
      // The tool's MB/sec is MiB/s.
      constexpr double kGigabitsPerMib = 8 * kBytesPerMib / 1e9;
      to_gigabits_ = contains(text, "[Gb/sec]") ? 1 : kGigabitsPerMib;
      test();
      return Recognition::certain;
    }
    if (contains_any(text, "Completion with error|Couldn't allocate MR|failed to create mr")) {
      if (!test().failure) {
        test().failure = line.evidence();
        test().failed_in_transfer = contains(text, "Completion with error");
      }
      return Recognition::certain;
    }
    if (test_ && (read_setting(text, test()) || read_row(line, test()))) {
      return Recognition::certain;
    }
    return possible_if(contains_any(text, "Waiting for client|BW peak won't") ||
                       (line.continues && contains(text, ": ")));
  }

  void finish() override {
    if (RdmaTest done = std::exchange(test_, std::nullopt).value_or(RdmaTest()); done.best || done.failure) {
      done.gpu_memory = done.gpu_memory || std::exchange(gpu_memory_, false);
      host_facts().rdma_tests.push_back(std::move(done));
    }
    to_gigabits_.reset();
    addresses_.clear();
  }

 private:
  // The current test, which is started if there is none.
  RdmaTest& test() {
    static const Pattern device(R"((?:-d|--ib-dev)[ =](\S+))");
    const std::string& command = section().command();
    if (!test_) {
      host_facts();
      test_ = {.device = device.find(command).text(1),
               .bidirectional = contains_any(command, " -b| --bidirectional"),
               .gpu_memory = contains_any(command, "--use_cuda|--use_rocm")};
    }
    return *test_;
  }

  bool read_setting(std::string_view text, RdmaTest& test) {
    static const Pattern device(R"(\bDevice\s+: (\S+))");
    static const Pattern link(R"(^Link type\s*: (\S+))");
    static const Pattern address(R"(^(?:(?:local|remote) address: LID (\S+)|GID: (\S+)))");
    if (const Match name = device.find(text)) {
      test.device = name[1];
    } else if (const Match type = link.find(text)) {
      test.link_type = type[1];
    } else if (const Match end = address.find(text)) {
      // RoCE has no LIDs.
      if (end[1] != "0000" && addresses_.size() < 8) {
        addresses_.emplace(first_nonempty({end[1], end[2]}));
      }
      test.loopback = addresses_.size() == 1;
    } else {
      return false;
    }
    return true;
  }

  // The peak is 0 where it was not measured, so the average counts.
  bool read_row(const Line& line, RdmaTest& test) const {
    static const Pattern row(R"(^(\d+)\s+\d+\s+[\d.]+\s+([\d.]+)\s+[\d.]+)");
    const Match match = row.find(line.text);
    const auto average = match.number(2);
    if (!average || !to_gigabits_) {
      return false;
    }
    test.largest_bytes = std::max(test.largest_bytes, match.number(1).value_or(0));
    if (*average * *to_gigabits_ > value_of(test.best)) {
      test.best = {*average * *to_gigabits_, line.evidence()};
    }
    return true;
  }

  std::optional<RdmaTest> test_;
  std::optional<double> to_gigabits_;  // the factor from the table's unit to Gb/s
  std::set<std::string> addresses_;    // of the two ends; there is only one in a loopback test
  bool gpu_memory_ = false;
};

}  // namespace

std::unique_ptr<Parser> make_perftest_parser(OutputSection& section) {
  return std::make_unique<PerftestParser>(section);
}

}  // namespace gpusleuth::paste
