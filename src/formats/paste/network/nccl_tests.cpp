// nccl-tests and rccl-tests.

#include <algorithm>

#include "base/strings/pattern.hpp"
#include "formats/paste/parser_factories.hpp"

namespace gpusleuth::paste {
namespace {

// busbw is algbw times a factor that depends only on the collective and the number of ranks n: 2(n-1)/n for all_reduce,
// and (n-1)/n or 1 for the others. This fills in what the test lacks of the two.
void infer_from_factor(CollectiveTest& test, double factor, std::string_view reduction) {
  constexpr double kSlack = 0.004;
  const bool doubled = factor > 1 + (5 * kSlack);
  if (!test.ranks && std::abs(factor - 1) > 5 * kSlack) {
    const double share = doubled ? factor / 2 : factor;
    const double ranks = std::round(1 / (1 - share));
    if (ranks >= 2 && ranks <= 100000) {
      test.ranks = static_cast<unsigned>(ranks);
    }
  }
  if (test.collective.empty() && doubled) {
    test.collective = "all_reduce";
  } else if (test.collective.empty() && factor < 1 - kSlack && reduction == "sum") {
    test.collective = "reduce_scatter";
  }
}

// The "Rank" lines above a table. A paste may leave some out.
class RankLines {
 public:
  void add(unsigned rank, unsigned group, std::string_view host) {
    constexpr unsigned kHighest = 1000000;
    ranks_.insert(std::min(rank, kHighest));
    hosts_by_group_[std::min(group, kHighest)].emplace(host);
    groups_by_host_[std::string(host)].insert(group);
  }

  [[nodiscard]] size_t size() const { return ranks_.size(); }

  // Empty unless all ranks are on one host.
  [[nodiscard]] std::string sole_host() const {
    if (groups_by_host_.size() == 1) {
      return groups_by_host_.begin()->first;
    }
    return "";
  }

  // Sets the test's ranks, hosts and groups. There must be a line.
  void describe(CollectiveTest& test, unsigned gpus_per_process) const {
    // Processes that were never joined each call themselves rank 0.
    const unsigned ranks = std::max(*ranks_.rbegin() + 1, gpus_per_process);
    const auto hosts = static_cast<unsigned>(groups_by_host_.size());
    test.ranks = ranks;
    test.hosts = hosts;
    if (ranks == 1) {
      test.hosts = 1;
    }
    if (hosts_by_group_.size() == 1) {
      return;
    }
    // NCCL_TESTS_SPLIT has made groups, which run at once. The table gives the bandwidth of one.
    const bool is_complete = ranks_.size() == ranks;
    auto groups = static_cast<unsigned>(hosts_by_group_.size());
    if (!is_complete) {
      groups = hosts_by_group_.rbegin()->first + 1;
    }
    const unsigned ranks_in_group = std::max(ranks / groups, 1U);
    const bool share_hosts =
        std::ranges::any_of(groups_by_host_, [](const auto& host) { return host.second.size() > 1; });
    auto hosts_of_group = static_cast<unsigned>(hosts_by_group_.begin()->second.size());
    if (!is_complete && share_hosts) {
      hosts_of_group = std::min(ranks_in_group, hosts);
    }
    test.ranks = ranks_in_group;
    test.hosts = hosts_of_group;
    if (share_hosts) {
      test.groups_per_host = std::max(groups * hosts_of_group / hosts, 1U);
    } else {
      test.groups_per_host = 1;
    }
  }

 private:
  std::set<unsigned> ranks_;
  std::map<unsigned, std::set<std::string>> hosts_by_group_;
  std::map<std::string, std::set<unsigned>> groups_by_host_;
};

// From 1000 GB/s there are fewer decimals. Below that, fewer mean that the line was cut inside the number.
std::optional<double> to_bandwidth(std::string_view word) {
  const auto value = parse_number<double>(word);
  const bool has_two_decimals = word.size() >= 4 && word[word.size() - 3] == '.';
  if (has_two_decimals || value >= 1000) {
    return value;
  }
  return std::nullopt;
}

// Old tables give the largest rounding error, such as 1e+00, in the column where new ones count wrong values.
bool counts_wrong_values(std::string_view word) {
  return parse_number<double>(word) >= 1 && !(word.size() == 5 && contains(word, "e+"));
}

// One half of a row: the results out of place, or those in place. Bandwidths are in GB/s.
struct Results {
  double algbw = 0;
  double busbw = 0;
  bool is_wrong = false;
};

class NcclTestsParser final : public Parser {
 public:
  using Parser::Parser;

  Recognition parse_line(const Line& line) override {
    const std::string_view text = line.text;
    if (text.starts_with('#')) {
      if (read_comment(line)) {
        return Recognition::certain;
      }
      return possible_if(line.continues || test_);
    }
    if (text.starts_with("rccl-tests: ")) {
      format_ = "rccl-tests";
      return Recognition::possible;
    }
    if (contains(text, "Test NCCL failure") || contains(text, "Test CUDA failure") ||
        text.starts_with("Test timeout")) {
      test().failure = test().failure.value_or(line.evidence());
      return Recognition::certain;
    }
    if (is_digit(text[0]) && read_row(line)) {
      return Recognition::certain;
    }
    return possible_if(test_ && contains(text, "Test failure"));
  }

  void finish() override {
    if (!test_) {
      return;
    }
    CollectiveTest& done = *test_;
    if (ranks_.size() > 0) {
      ranks_.describe(done, gpus_per_process_);
    }
    if (factor_ && (ranks_.size() == 0 || *factor_ > 1.02)) {
      CollectiveTest by_factor;
      infer_from_factor(by_factor, *factor_, reduction_);
      // Two decimals cannot tell large numbers of ranks apart.
      if (ranks_.size() == 0 || by_factor.ranks > done.ranks.value_or(0) * 3 / 2) {
        done.ranks = by_factor.ranks;
        done.hosts.reset();
      }
    }
    if (factor_) {
      infer_from_factor(done, *factor_, reduction_);
    }
    if (!done.rows.empty() || done.failure || done.wrong) {
      std::string host;
      if (done.hosts == 1U) {
        host = ranks_.sole_host();
      }
      section().add_collective_test(format_, std::move(done), host);
    }
    test_.reset();
    ranks_ = {};
    factor_.reset();
    best_algbw_ = 0;
    gpus_per_process_ = 0;
    ended_ = false;
  }

 private:
  // The current test, which is started if there is none.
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
    static const Pattern rank(R"(^# +Rank +(\d+) (?: *Group +(\d+) )?.*? on +(\S+) device +\d+ \[[^\]]*\] +(.*))");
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
      test().model = place[4];
      ranks_.add(place.whole(1).value_or(0), place.whole(2).value_or(0), place[3]);
    } else if (contains(text, " algbw ")) {
      shows_cpu_time_ = contains(text, "cputime");
      return false;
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
        R"(^(\d+) +\d+ +[a-z]\w+(?: +([a-z]+))?(?: +(-?\d+))?(?: +([\d.e+]+ +(?:\d+\.\d\d|\d{4}[\d.]*) .*)|\S* .*NCCL.*|$))");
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

  // A time, algbw and busbw that fit the row's size, and then the column of wrong values.
  [[nodiscard]] std::optional<Results> results_at(std::span<const std::string_view> words) const {
    if (!bytes_ || words.size() < 3) {
      return std::nullopt;
    }
    const auto time = parse_number<double>(words[0]);
    const auto algbw = parse_number<double>(words[1]);
    const auto busbw = to_bandwidth(words[2]);
    // No collective's busbw is more than twice its algbw, rounding aside.
    if (!time || !algbw || !busbw || *busbw > (*algbw * 2.1) + 0.05) {
      return std::nullopt;
    }
    // The time is in microseconds, and algbw in GB/s.
    bool fits = std::abs((*bytes_ / *time / 1000) - *algbw) <= (*algbw * 0.1) + 0.02;
    if (shows_cpu_time_) {
      fits = contains(words[1], ".") || *algbw >= 1000;
    }
    std::string_view errors;
    if (words.size() > 3) {
      errors = words[3];
    }
    // No count has decimals, so these are other columns, which fit by chance.
    if (!fits || (contains(errors, ".") && !contains(errors, "e"))) {
      return std::nullopt;
    }
    return Results{*algbw, *busbw, counts_wrong_values(errors)};
  }

  bool read_results(std::string_view text, const Line& line) {
    constexpr size_t kColumns = 4;
    const std::vector<std::string_view> words = split_words(text);
    const auto out_of_place = results_at(words);
    if (!out_of_place) {
      return false;
    }
    // Options such as -I 1 put more columns after each half, and a paste often lacks the header that names them.
    std::optional<Results> in_place;
    for (size_t at = kColumns; at < words.size() && !in_place; at += kColumns) {
      in_place = results_at(std::span(words).subspan(at));
    }
    if (ended_ && ranks_.size() != 1) {
      finish();
    }
    add_row(*out_of_place, in_place.value_or(Results()), line);
    bytes_.reset();
    return true;
  }

  void add_row(const Results& out_of_place, const Results& in_place, const Line& line) {
    constexpr size_t kMostRows = 4096;
    CollectiveTest::Row row{bytes_.value_or(0), std::max(out_of_place.busbw, in_place.busbw), line.evidence()};
    if (out_of_place.algbw > best_algbw_ && out_of_place.algbw >= 1) {
      best_algbw_ = out_of_place.algbw;
      factor_ = out_of_place.busbw / out_of_place.algbw;
    }
    if ((out_of_place.is_wrong || in_place.is_wrong) && !test().wrong) {
      test().wrong = row.from;
    }
    std::vector<CollectiveTest::Row>& rows = test().rows;
    if (rows.size() < kMostRows) {
      rows.push_back(std::move(row));
    }
  }

  std::string_view format_ = "nccl-tests";
  std::optional<CollectiveTest> test_;
  RankLines ranks_;
  bool shows_cpu_time_ = false;  // with -C 1, in place of the time that the bandwidths follow from
  unsigned gpus_per_process_ = 0;
  std::optional<double> bytes_;  // the size of the row whose results are awaited
  std::string reduction_;
  double best_algbw_ = 0;
  std::optional<double> factor_;  // busbw over algbw, in the fastest row
  bool ended_ = false;            // the table's closing lines have been seen
};

}  // namespace

std::unique_ptr<Parser> make_nccl_tests_parser(OutputSection& section) {
  return std::make_unique<NcclTestsParser>(section);
}

}  // namespace gpusleuth::paste
