// The table of dcgmi diag, from DCGM 2 to 4.

#include <algorithm>

#include "base/strings/pattern.hpp"
#include "formats/paste/parser_factories.hpp"

namespace gpusleuth::paste {
namespace {

class DcgmiDiagParser final : public Parser {
 public:
  explicit DcgmiDiagParser(OutputSection& output) : Parser(output, "dcgmi-diag") {}

  Recognition parse_line(const Line& line) override {
    static const Pattern row(R"(^\|([^|]*)\|([^|]*)\|$)");
    static const Pattern result(R"(^(?:GPU ?(\d+): )?(Pass|Fail|Warn|Skip)(?: - (?:All|GPUs?: *([\d, ]+)))?$)");
    const std::string_view text = line.text;
    // dcgmi prints this above failures too.
    if (text == "Successfully ran diagnostic for group.") {
      return Recognition::possible;
    }
    const Match cells = row.find_with_hint(text, "|");
    if (!cells) {
      return possible_if(line.continues && (text.starts_with("+-") || text.starts_with("|-")));
    }
    const std::string_view name = trim(cells[1]);
    if (const Match match = result.find(trim(cells[2]))) {
      read_result(name, match, line);
      return Recognition::certain;
    }
    if (name == "Diagnostic" || name == "DCGM Version" || name == "Driver Version Detected") {
      Facts& facts = host_facts();
      if (name.starts_with("Driver")) {
        facts.driver_version = {std::string(trim(cells[2])), line.evidence()};
      }
      return Recognition::certain;
    }
    if (!line.continues) {
      return Recognition::none;
    }
    if (name.starts_with("Error") && !error_) {
      error_ = line.evidence();
    }
    read_message(name, cells[2]);
    return Recognition::certain;
  }

  // Also called at the start of each test, to store the one before.
  void finish() override {
    if (error_ && results_.empty()) {
      std::optional<unsigned> gpu;
      if (!messages_.empty()) {
        gpu = messages_.begin()->first;
      }
      results_.push_back({test_, gpu, false, "", *error_});
    }
    error_.reset();
    const bool by_gpu = std::ranges::any_of(results_, [](const DiagResult& r) { return r.gpu.has_value(); });
    for (DiagResult& result : std::exchange(results_, {})) {
      // DCGM 4 gives the test's result, and then each GPU's.
      if (result.gpu || !by_gpu) {
        result.message = squeeze(first_nonempty({messages_[result.gpu], messages_[std::nullopt]}));
        host_facts().diag_results.push_back(std::move(result));
      }
    }
    messages_.clear();
    open_message_ = nullptr;
  }

 private:
  void read_result(std::string_view name, const Match& match, const Line& line) {
    constexpr size_t kMostResults = 256;
    if (!name.empty()) {
      finish();
      test_ = name;
    }
    open_message_ = nullptr;
    if (Facts& facts = host_facts(); match[2] != "Skip" && !facts.diag_ran) {
      facts.diag_ran = line.evidence();
    }
    if (match[2] == "Fail" || match[2] == "Warn") {
      for (const std::string_view gpu : split(first_nonempty({match[1], match[3]}), ',')) {
        if (results_.size() < kMostResults) {
          results_.push_back({test_, parse_number<unsigned>(gpu), match[2] == "Fail", "", line.evidence()});
        }
      }
    }
  }

  // A message wraps inside words, after 45 characters.
  void read_message(std::string_view name, std::string_view cell) {
    constexpr size_t kWrap = 45;
    constexpr size_t kLongestMessage = 600;
    static const Pattern named(R"(GPU ?(\d+))");
    if (name.starts_with("Warning") || name.starts_with("Error")) {
      // DCGM 4 names the GPU in the first column, and older releases at the start of the message.
      Match gpu = named.find(name);
      if (!contains(name, "GPU")) {
        gpu = named.find(cell.substr(0, 9));
      }
      open_message_ = &messages_[gpu.whole(1)].append(" ");
    } else if (!name.empty()) {
      open_message_ = nullptr;
    }
    if (open_message_ != nullptr && open_message_->size() < kLongestMessage && !cell.empty()) {
      open_message_->append(cell.substr(1, kWrap));
    }
  }

  std::string test_;
  std::optional<Evidence> error_;  // it can stand under a test that passed
  std::vector<DiagResult> results_;
  std::map<std::optional<unsigned>, std::string> messages_;  // by GPU
  std::string* open_message_ = nullptr;                      // the one of `messages_` that the next row may continue
};

}  // namespace

std::unique_ptr<Parser> make_dcgmi_diag_parser(OutputSection& section) {
  return std::make_unique<DcgmiDiagParser>(section);
}

}  // namespace gpusleuth::paste
