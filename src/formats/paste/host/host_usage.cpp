// The output of top and free, in old and new releases of procps.

#include <algorithm>

#include "base/strings/pattern.hpp"
#include "formats/paste/parser_factories.hpp"
#include "model/facts/usage_snapshot.hpp"

namespace gpusleuth::paste {
namespace {

// Numbers by the word that names each.
using Figures = std::map<std::string, double, std::less<>>;

// The leading number, whose decimal mark may be a comma.
std::optional<double> decimal(std::string_view text) {
  std::string digits(text);
  std::ranges::replace(digits, ',', '.');
  return leading_number(digits);
}

double figure(const Figures& figures, std::string_view name) {
  const auto found = figures.find(name);
  if (found == figures.end()) {
    return 0;
  }
  return found->second;
}

// Old releases do not say what is available. It is then what is free, with the buffers and the cache.
std::optional<double> available_share(const Figures& memory) {
  if (figure(memory, "total") <= 0) {
    return std::nullopt;
  }
  if (memory.contains("available")) {
    return figure(memory, "available") / figure(memory, "total");
  }
  if (!memory.contains("cached") && !memory.contains("buff/cache")) {
    return std::nullopt;
  }
  return (figure(memory, "free") + figure(memory, "buffers") + figure(memory, "cached") +
          figure(memory, "buff/cache")) /
         figure(memory, "total");
}

void set_memory(HostUsage& host, const Figures& memory, const Evidence& from) {
  if (const auto share = available_share(memory)) {
    host.memory_available = {*share, from};
  }
}

void set_swap(HostUsage& host, const Figures& memory, const Figures& swap, const Evidence& from) {
  if (figure(memory, "total") > 0 && swap.contains("used")) {
    host.swap_used = {figure(swap, "used") / figure(memory, "total"), from};
  }
}

// "402.3 free,  63100.8 used" or "2.1%us,  0.9%sy". A plus stands for the digits that top had no room for.
Figures figures_in(std::string_view text) {
  static const Pattern item(R"((\d+([.,]\d*)?)(\+|[kM%]? *)([a-z/]{2,10}))");
  Figures figures;
  for (const Match& match : item.find_all(text)) {
    const bool lost_a_digit = match[3] == "+" && match[2].empty();
    double number = decimal(match[1]).value_or(0);
    if (lost_a_digit) {
      number *= 10;
    }
    figures[match.text(4)] = number;
  }
  return figures;
}

class TopParser final : public Parser {
 public:
  using Parser::Parser;

  Recognition parse_line(const Line& line) override {
    static const Pattern summary(
        R"(^(?:(top) - [\d:]{8} up |(Tasks|Threads): +\d+ total, |%?(Cpu)(?:\(s\)|\d+) *: *[\d.,]+[ %]us,|)"
        R"((?:[KMGT]iB )?(Mem|Swap) ?: *[\d.,]+[kM+]? ?total,))");
    constexpr size_t kLongestLine = 1024;
    if (line.text.size() > kLongestLine) {
      return Recognition::none;
    }
    Match match;
    if (contains_any(line.text, "total,|us,|top - ")) {
      match = summary.find(line.text);
    }
    if (!match) {
      return certain_if(read_columns(line.text) || (line.continues && read_process(line)));
    }
    section().facts("top");
    // In batch mode one screen follows another, and the last counts.
    if (!host_ || !match[1].empty()) {
      host_.emplace();
      cpus_.clear();
    }
    if (!match[3].empty()) {
      read_cpus(line);
    } else if (match[4] == "Mem") {
      memory_ = figures_in(line.text);
      set_memory(*host_, memory_, line.evidence());
    } else if (match[4] == "Swap") {
      read_swap(line);
    }
    return Recognition::certain;
  }

  void finish() override {
    if (host_) {
      add_usage_snapshot(section().facts("top"), {.host = std::exchange(host_, std::nullopt)});
    }
  }

 private:
  // top prints one line for all CPUs, or one for each.
  void read_cpus(const Line& line) {
    const Figures times = figures_in(line.text);
    if (contains(line.text, "(s)")) {
      cpus_.clear();
    }
    const double lines = ++cpus_["lines"];
    cpus_["busy"] += figure(times, "us") + figure(times, "sy") + figure(times, "ni");
    cpus_["wait"] += figure(times, "wa");
    host_->cpu_busy = {cpus_["busy"] / lines, line.evidence()};
    host_->io_wait = {cpus_["wait"] / lines, line.evidence()};
  }

  // The last figure on the swap's line is about the host's memory, and not about swap.
  void read_swap(const Line& line) {
    const Figures swap = figures_in(line.text);
    if (swap.contains("avail")) {
      memory_["available"] = figure(swap, "avail");
    } else if (swap.contains("cached")) {
      memory_["cached"] = figure(swap, "cached");
    }
    set_memory(*host_, memory_, line.evidence());
    set_swap(*host_, memory_, swap, line.evidence());
  }

  bool read_columns(std::string_view text) {
    if (!text.starts_with("PID ") || !contains(text, " S ") || !contains(text, "%CPU") || !text.ends_with("COMMAND")) {
      return false;
    }
    const auto words = split_words(text);
    const auto place_of = [&](std::string_view name) {
      return static_cast<size_t>(std::ranges::find(words, name) - words.begin());
    };
    state_column_ = place_of("S");
    cpu_column_ = place_of("%CPU");
    command_column_ = words.size() - 1;
    section().facts("top");
    if (!host_) {
      host_.emplace();
    }
    host_->processes.clear();
    return true;
  }

  bool read_process(const Line& line) {
    constexpr size_t kMostProcesses = 256;
    const auto words = split_words(line.text);
    if (!host_ || command_column_ == 0 || words.size() <= std::max({state_column_, cpu_column_, command_column_}) ||
        !parse_number<unsigned>(words[0]) || words[state_column_].size() != 1) {
      return false;
    }
    if (host_->processes.size() < kMostProcesses) {
      host_->processes.push_back({std::string(words[command_column_]), words[state_column_][0],
                                  decimal(words[cpu_column_]).value_or(0), line.evidence()});
    }
    return true;
  }

  std::optional<HostUsage> host_;
  Figures cpus_;  // sums over the lines of CPUs
  Figures memory_;
  size_t state_column_ = 0;
  size_t cpu_column_ = 0;
  size_t command_column_ = 0;
};

class FreeParser final : public Parser {
 public:
  using Parser::Parser;

  Recognition parse_line(const Line& line) override {
    static const Pattern header(R"(^total +used +free +shared(?: +(?:buff/cache|buffers|cached?|available)){2,3}$)");
    const std::string_view text = line.text;
    if (text.starts_with("total ") && header.find(text)) {
      const auto words = split_words(text);
      columns_.assign(words.begin(), words.end());
      section().facts("free");
      return Recognition::certain;
    }
    if (line.continues && text.starts_with("Mem:")) {
      memory_ = read_row(text);
      set_memory(host_.emplace(), memory_, line.evidence());
      return Recognition::certain;
    }
    if (line.continues && host_ && text.starts_with("Swap:")) {
      set_swap(*host_, memory_, read_row(text), line.evidence());
      return Recognition::certain;
    }
    return possible_if(line.continues && (text.starts_with("-/+ buffers") || text.starts_with("Total:")));
  }

  void finish() override {
    if (host_) {
      add_usage_snapshot(section().facts("free"), {.host = std::exchange(host_, std::nullopt)});
    }
  }

 private:
  // With -h each number has its unit. Without, all have the same, which the shares do not need.
  [[nodiscard]] Figures read_row(std::string_view text) const {
    constexpr std::string_view kUnits = "BKMGTP";
    Figures row;
    text = cut(text, ":").second;
    for (const std::string& column : columns_) {
      const std::string_view word = consume_word(text);
      const size_t unit = word.find_first_of(kUnits);
      size_t power = 0;
      if (unit != std::string_view::npos) {
        power = kUnits.find(word[unit]);
      }
      if (const auto number = decimal(word)) {
        row[column] = *number * std::pow(1024.0, static_cast<double>(power));
      }
    }
    return row;
  }

  std::vector<std::string> columns_;
  std::optional<HostUsage> host_;
  Figures memory_;
};

}  // namespace

std::unique_ptr<Parser> make_top_parser(OutputSection& section) { return std::make_unique<TopParser>(section); }

std::unique_ptr<Parser> make_free_parser(OutputSection& section) { return std::make_unique<FreeParser>(section); }

}  // namespace gpusleuth::paste
