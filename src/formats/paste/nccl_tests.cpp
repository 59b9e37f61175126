// nccl-tests and rccl-tests.

#include <algorithm>

#include "base/pattern.hpp"
#include "formats/paste/parser.hpp"

namespace gpusleuth::paste {
namespace {

// busbw is algbw times a factor that only the collective and the number of ranks decide.
void infer_from_factor(CollectiveTest& test, double factor, std::string_view reduction) {
  constexpr double kSlack = 0.004;
  const bool doubled = factor > 1 + (5 * kSlack);
  if (!test.ranks && std::abs(factor - 1) > 5 * kSlack) {
    const double ranks = std::round(1 / (1 - (factor / (doubled ? 2 : 1))));
    test.ranks = ranks >= 2 && ranks <= 100000 ? std::optional(static_cast<unsigned>(ranks)) : std::nullopt;
  }
  if (test.collective.empty() && doubled) {
    test.collective = "all_reduce";
  } else if (test.collective.empty() && factor < 1 - kSlack && reduction == "sum") {
    test.collective = "reduce_scatter";
  }
}

class NcclTestsParser final : public Parser {
 public:
  using Parser::Parser;

  Claim take(const Line& line) override {
    const std::string_view text = line.text;
    if (text.starts_with('#')) {
      return read_comment(line) ? Claim::yes : loose_if(line.continues || test_);
    }
    if (text.starts_with("rccl-tests: ")) {
      format_ = "rccl-tests";
      return Claim::loose;
    }
    if (contains(text, "Test NCCL failure") || contains(text, "Test CUDA failure") ||
        text.starts_with("Test timeout")) {
      test().failure = test().failure.value_or(line.evidence());
      return Claim::yes;
    }
    if (text[0] >= '0' && text[0] <= '9' && read_row(line)) {
      return Claim::yes;
    }
    return loose_if(test_ && contains(text, "Test failure"));
  }

  void finish() override {
    if (!test_) {
      return;
    }
    CollectiveTest& done = *test_;
    // Processes that were never joined each call themselves rank 0. A paste may also leave rank lines out.
    if (!ranks_.empty()) {
      done.ranks = std::max(*ranks_.rbegin() + 1, gpus_per_process_);
      done.hosts = done.ranks == 1 ? 1 : static_cast<unsigned>(hosts_.size());
    }
    if (factor_ && (ranks_.empty() || *factor_ > 1.02)) {
      CollectiveTest by_factor;
      infer_from_factor(by_factor, *factor_, reduction_);
      // Two decimals cannot tell large numbers of ranks apart.
      if (ranks_.empty() || by_factor.ranks > done.ranks.value_or(0) * 3 / 2) {
        done.ranks = by_factor.ranks;
        done.hosts.reset();
      }
    }
    if (factor_) {
      infer_from_factor(done, *factor_, reduction_);
    }
    if (!done.rows.empty() || done.failure || done.wrong) {
      const std::string host = done.hosts == 1U && hosts_.size() == 1 ? *hosts_.begin() : "";
      section().add_collective_test(format_, std::move(done), host);
    }
    test_.reset();
    ranks_.clear();
    hosts_.clear();
    factor_.reset();
    best_algbw_ = 0;
    gpus_per_process_ = 0;
    ended_ = false;
  }

 private:
  CollectiveTest& test() {
    static const Pattern program(R"((\w+)_perf\b)");
    if (!test_) {
      test_ = {.collective = program.find(section().command()).text(1)};
    }
    return *test_;
  }

  bool read_comment(const Line& line) {
    static const Pattern starting(R"(Collective test starting: (\w+)_perf)");
    static const Pattern header(R"(^# *nThread +(\d+) nGpus +(\d+))");
    static const Pattern rank(R"(^# +Rank +(\d+) .*? on +(\S+) device +\d+ \[[^\]]*\] +(.*))");
    static const Pattern bounds(R"(Out of bounds values *: *(\d+))");
    const std::string_view text = line.text;
    if (const Match named = starting.find(text)) {
      finish();
      test().collective = named[1];
    } else if (const Match sizes = header.find(text)) {
      if (test_ && (!test_->rows.empty() || test_->failure)) {
        finish();
      }
      test();
      gpus_per_process_ = sizes.whole(1).value_or(1) * sizes.whole(2).value_or(1);
    } else if (const Match place = rank.find(text)) {
      if (ended_) {
        finish();
      }
      test().model = place[3];
      ranks_.insert(std::min(place.whole(1).value_or(0), 1000000U));
      hosts_.emplace(place[2]);
    } else if (const Match wrong = bounds.find(text)) {
      if (wrong.number(1) > 0) {
        test().wrong = line.evidence();
      }
      ended_ = true;
    } else {
      return false;
    }
    return true;
  }

  bool read_row(const Line& line) {
    static const Pattern head(
        R"(^(\d+) +\d+ +[a-z]\w+(?: +([a-z]+))?(?: +(-?\d+))?(?: +([\d.e+]+ +\d+\.\d\d .*)|\S* .*NCCL.*|$))");
    const Match match = head.find(line.text);
    // NCCL's log can come between a row's size and its results.
    if (!match) {
      return read_results(line.text, line);
    }
    bytes_ = match.number(1);
    reduction_ = match[2];
    // Old tables have no root, and print a long time without decimals.
    return read_results(match[4], line) ||
           (!match[3].empty() &&
            read_results(line.text.substr(static_cast<size_t>(match[3].data() - line.text.data())), line));
  }

  bool read_results(std::string_view results, const Line& line) {
    const std::vector<std::string_view> words = split_words(results);
    const auto time = words.size() >= 3 ? parse_number<double>(words[0]) : std::nullopt;
    const auto algbw = time ? parse_number<double>(words[1]) : std::nullopt;
    if (!bytes_ || !time || !algbw || !is_bandwidth(words[2]) ||
        std::abs((*bytes_ / *time / 1000) - *algbw) > (*algbw * 0.1) + 0.02) {
      return false;
    }
    if (ended_ && ranks_.size() != 1) {
      finish();
    }
    add_row(words, *algbw, line);
    bytes_.reset();
    return true;
  }

  // A cut line may end inside a number.
  static bool is_bandwidth(std::string_view word) {
    return word.size() >= 4 && word[word.size() - 3] == '.' && parse_number<double>(word);
  }

  void add_row(const std::vector<std::string_view>& words, double algbw, const Line& line) {
    constexpr size_t kMostRows = 4096;
    CollectiveTest::Row row{bytes_.value_or(0), parse_number<double>(words[2]).value_or(0), line.evidence()};
    if (algbw > best_algbw_ && algbw >= 1) {
      best_algbw_ = algbw;
      factor_ = row.busbw / algbw;
    }
    if (words.size() >= 7 && is_bandwidth(words[6])) {
      row.busbw = std::max(row.busbw, parse_number<double>(words[6]).value_or(0));
    }
    // The old column is the largest rounding error, such as 1e-06. The new one counts wrong values.
    for (const size_t at : {size_t{3}, size_t{7}}) {
      if (at < words.size() && words.size() % 4 == 0 && !test().wrong && parse_number<double>(words[at]) >= 1 &&
          !(words[at].size() == 5 && contains(words[at], "e+"))) {
        test().wrong = row.from;
      }
    }
    std::vector<CollectiveTest::Row>& rows = test().rows;
    if (rows.size() < kMostRows) {
      rows.push_back(std::move(row));
    }
  }

  std::string_view format_ = "nccl-tests";
  std::optional<CollectiveTest> test_;
  std::set<unsigned> ranks_;
  std::set<std::string> hosts_;
  unsigned gpus_per_process_ = 0;
  std::optional<double> bytes_;
  std::string reduction_;
  double best_algbw_ = 0;
  std::optional<double> factor_;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<Parser> make_nccl_tests_parser(Section& section) { return std::make_unique<NcclTestsParser>(section); }

}  // namespace gpusleuth::paste
