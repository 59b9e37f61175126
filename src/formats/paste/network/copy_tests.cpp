// p2pBandwidthLatencyTest and nvbandwidth.

#include "formats/paste/network/copy_tests.hpp"

#include <algorithm>

#include "base/strings/pattern.hpp"
#include "formats/paste/parser_factories.hpp"

namespace gpusleuth::paste {
namespace {

// The names of the two formats. The first tool is one of CUDA's samples.
constexpr std::string_view kSample = "p2pBandwidthLatencyTest";
constexpr std::string_view kNvbandwidth = "nvbandwidth";
constexpr size_t kMostGpusInMatrix = 128;

class CopyTestParser final : public Parser {
 public:
  using Parser::Parser;

  Recognition parse_line(const Line& line) override {
    if (line.text.starts_with("Invalid value when checking the pattern")) {
      section()
          .facts(kNvbandwidth)
          .copy_faults.push_back({.kind = CopyFault::Kind::corrupt,
                                  .from = line.evidence(),
                                  .between_gpus = !test_ || test_->path != CopyTest::Path::host});
      return Recognition::certain;
    }
    if (read_heading(line) || read_device(line) || (line.continues && read_row(line))) {
      return Recognition::certain;
    }
    return possible_if(line.continues &&
                       contains_any(line.text, "NOTE|ersion|memcpy|SUM |So you can|tuning|D\\D|GPU |CPU |Waiv"));
  }

  void finish() override {
    if (CopyTest test = std::exchange(test_, std::nullopt).value_or(CopyTest()); !test.cells.empty()) {
      section().facts(format_).copy_tests.push_back(std::move(test));
    }
    in_connectivity_ = false;
    columns_.clear();
    if (!no_access_.empty()) {
      section().facts(format_).peer_access = access_matrix();
    }
  }

 private:
  // Which GPU can reach which, in the cells of nvidia-smi topo -p2p.
  [[nodiscard]] Matrix access_matrix() const {
    Matrix matrix;
    for (const auto& [pair, from] : no_access_) {
      const auto [source, target] = pair;
      matrix.rows.resize(std::max<size_t>(matrix.rows.size(), std::max(gpus_, source + 1)));
      Matrix::Row& row = matrix.rows[source];
      row.cells.resize(std::max<size_t>(row.cells.size(), std::max(gpus_, target + 1)), "OK");
      row.cells[target] = "NS";
      if (source < row.cells.size()) {
        row.cells[source] = "X";
      }
      row.name = fmt::format("GPU{}", source);
      row.from = from;
    }
    return matrix;
  }

  // Without a path, the matrix that follows is read past but not kept.
  void start(std::string_view format, std::optional<CopyTest::Path> path, std::string_view name) {
    finish();
    format_ = format;
    section().facts(format_);
    if (path) {
      test_ = {*path, std::string(name), model_, gpus_};
    }
  }

  bool read_heading(const Line& line) {
    static const Pattern running(R"(^Running (\w+_(?:ce|sm))\.$)");
    const std::string_view text = line.text;
    if (text.starts_with("[P2P (Peer-to-Peer)") || text.starts_with("nvbandwidth Version")) {
      start(text[0] == '[' ? kSample : kNvbandwidth, std::nullopt, "");
      no_access_.clear();
      gpus_ = 0;
    } else if (text.starts_with("Unidirectional P2P=")) {
      using enum CopyTest::Path;
      const CopyTest::Path path = contains(text, "P2P=Enabled") ? peer : peer_through_host;
      start(kSample, path, contains(text, "Reads") ? "reads" : "writes");
    } else if (text.starts_with("Bidirectional P2P=") || text.starts_with("P2P=") ||
               text == "P2P Connectivity Matrix") {
      start(kSample, std::nullopt, "");
      in_connectivity_ = contains(text, "Connectivity");
    } else if (const Match match = running.find_with_hint(text, "Running ")) {
      start(kNvbandwidth, nvbandwidth_path(match[1]), match[1]);
      if (contains(text, "bidirectional")) {
        section().note("only copies in one direction are judged");
      }
    } else {
      return false;
    }
    return true;
  }

  bool read_device(const Line& line) {
    static const Pattern sample(R"(^Device: (\d+), (.+?), pciBusID)");
    static const Pattern nvbandwidth(R"(^Device (\d+): (.+?)(?: \([0-9a-fA-F:]+\))?$)");
    static const Pattern access(R"(^Device=(\d+) CAN(NOT)? Access Peer Device=(\d+))");
    if (!line.text.starts_with("Device")) {
      return false;
    }
    if (const Match pair = access.find(line.text)) {
      if (!pair[2].empty()) {
        add_no_access(pair.whole(1).value_or(0), pair.whole(3).value_or(0), line);
      }
      return true;
    }
    Match match = sample.find(line.text);
    if (!match && line.continues) {
      match = nvbandwidth.find(line.text);
    }
    if (const auto index = match.whole(1); index && *index < kMostGpusInMatrix) {
      gpus_ = std::max(gpus_, *index + 1);
      model_ = match[2];
    }
    return match.found;
  }

  void add_no_access(unsigned from, unsigned to, const Line& line) {
    if (from < kMostGpusInMatrix && to < kMostGpusInMatrix) {
      no_access_.try_emplace({from, to}, line.evidence());
    }
  }

  bool read_row(const Line& line) {
    const std::vector<std::string_view> words = split_words(line.text);
    const auto is_value = [](std::string_view word) { return word == "N/A" || parse_number<double>(word); };
    const auto to_index = [](std::string_view word) { return parse_number<unsigned>(word).value_or(0); };
    const bool titled = is_one_of(words[0], "D\\D GPU CPU");
    std::span<const std::string_view> values = words;
    if (titled) {
      values = values.subspan(1);
    }
    if (words.size() > kMostGpusInMatrix || !std::ranges::all_of(values, is_value)) {
      return false;
    }
    if (titled || columns_.empty()) {
      columns_.clear();
      std::ranges::transform(values, std::back_inserter(columns_), to_index);
      return true;
    }
    const auto row = parse_number<unsigned>(words[0]);
    // A wrapped heading goes on with the next column.
    if (row == columns_.back() + 1 && test_ && test_->cells.empty() && !contains(line.text, ".")) {
      std::ranges::transform(words, std::back_inserter(columns_), to_index);
      return true;
    }
    // Both tools print two decimals, so a row that ends otherwise was cut inside a number.
    const std::string_view last = words.back();
    const bool whole = in_connectivity_ || last == "N/A" || (last.size() > 3 && last[last.size() - 3] == '.');
    if (!row || words.size() != columns_.size() + 1 || !whole) {
      return false;
    }
    for (size_t at = 0; at < columns_.size(); ++at) {
      add_cell(*row, columns_[at], parse_number<double>(words[at + 1]), line);
    }
    return true;
  }

  void add_cell(unsigned row, unsigned column, std::optional<double> value, const Line& line) {
    if (in_connectivity_ && value == 0 && row != column) {
      add_no_access(row, column, line);
    }
    if (!test_ || !value || test_->cells.size() >= kMostGpusInMatrix * kMostGpusInMatrix) {
      return;
    }
    test_->gpus = std::max(test_->gpus, column + 1);
    const bool is_link = test_->path == CopyTest::Path::host || (row != column && !no_access_.contains({row, column}));
    if (is_link) {
      test_->cells.push_back({row, column, *value, line.evidence()});
    }
  }

  std::string_view format_ = kSample;
  std::string model_;
  unsigned gpus_ = 0;
  std::map<std::pair<unsigned, unsigned>, Evidence> no_access_;  // pairs of GPUs without peer access
  std::optional<CopyTest> test_;
  std::vector<unsigned> columns_;  // the GPU of each column
  bool in_connectivity_ = false;   // the matrix shows peer access, and not bandwidth
};

}  // namespace

std::optional<CopyTest::Path> nvbandwidth_path(std::string_view test) {
  if (test.starts_with("host_to_device_memcpy") || test.starts_with("device_to_host_memcpy")) {
    return CopyTest::Path::host;
  }
  if (!test.starts_with("device_to_device_memcpy")) {
    return std::nullopt;
  }
  return CopyTest::Path::peer;
}

std::unique_ptr<Parser> make_copy_test_parser(OutputSection& section) {
  return std::make_unique<CopyTestParser>(section);
}

}  // namespace gpusleuth::paste
