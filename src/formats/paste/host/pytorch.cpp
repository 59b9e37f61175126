// PyTorch's version and device count: with labels, or as the bare answers to the command above them.

#include <algorithm>
#include <deque>

#include "base/strings/pattern.hpp"
#include "formats/paste/parser.hpp"

namespace gpusleuth::paste {
namespace {

enum class Question : uint8_t { version, cuda, available, count };

class PytorchParser final : public Parser {
 public:
  explicit PytorchParser(Section& owner) : Parser(owner) {
    static const Pattern question(R"(__version__|version\.cuda|is_available|device_count)");
    if (contains(owner.command(), "torch")) {
      for (const Match& match : question.find_all(owner.command())) {
        asked_.push_back(static_cast<Question>(std::string_view("_vid").find(match[0][0])));
      }
    }
  }

  Claim parse_line(const Line& line) override {
    static const Pattern version(
        R"((?i)(?:^|(?:py)?torch(?:[. _]+version_*)?[ :=]+)'?(\d+\.\d+\.\d+\w*(?:\.dev\d+)?\+(?:cu\d+|rocm[\d.]+|cpu))|^(?:py)?torch[. _]+version_*[ :=]+(\d+\.\d+\S*))");
    static const Pattern cuda(
        R"((?i)(?:CUDA used to build PyTorch|torch\.version\.cuda|torch cuda(?: version)?) *[:=] *(\d+\.\d+|None))");
    static const Pattern available(R"((?i)(?:cuda[. _](?:is[_ ])?available(?:\(\))?) *[:=?] *(True|False))");
    static const Pattern count(
        R"((?i)(?:device[_ ]count(?:\(\))?|^(?:GPU count|Number of GPUs(?: available)?)) *[:=] *(\d+)\b)");
    const std::string_view text = line.text;
    if (!contains_any(text, "orch|+cu|+rocm|+cpu|vailable|ount|Number of")) {
      return read_bare(line);
    }
    bool known = false;
    for (const auto& [pattern, question] :
         {std::pair(&version, Question::version), std::pair(&cuda, Question::cuda),
          std::pair(&available, Question::available), std::pair(&count, Question::count)}) {
      // A bare version may be the first of several answers on its line.
      const Match match =
          question == Question::version && !asked_.empty() && text[0] <= '9' ? Match() : pattern->find(text);
      if (match && answer(question, match[1].empty() ? match[2] : match[1], line)) {
        std::erase(asked_, question);
        known = true;
      }
    }
    if (known) {
      return Claim::yes;
    }
    return read_bare(line);
  }

 private:
  // The answers come in the order of the questions, perhaps among labels of the user's own.
  Claim read_bare(const Line& line) {
    constexpr size_t kLongestAnswer = 100;
    bool known = false;
    if (!asked_.empty() && line.text.size() <= kLongestAnswer && !contains_any(line.text, "Warning|Error|File \"")) {
      for (std::string_view word : split_words(line.text)) {
        word = word.substr(std::min(word.find_first_not_of("('"), word.size()));
        word = word.substr(0, word.find_last_not_of("',)") + 1);
        if (!asked_.empty() && answer(asked_.front(), word, line)) {
          asked_.pop_front();
          known = true;
        }
      }
    }
    if (known) {
      return Claim::yes;
    }
    return Claim::no;
  }

  // Returns whether the word can be an answer to the question.
  bool answer(Question question, std::string_view word, const Line& line) {
    static const Pattern build(R"(^\d+\.\d+\.\d+[^+]*(?:\+(?:cu(\d+)(\d)|(cpu))?)?)");
    static const Pattern release(R"(^(?:\d+\.\d+|None)$)");
    const auto app = [&]() -> AppFacts& { return section().facts("pytorch").app; };
    if (const Match match = question == Question::version ? build.find(word) : Match()) {
      app().torch_version = {std::string(word), line.evidence()};
      if (!match[1].empty() || !match[3].empty()) {
        app().torch_cuda = {match[3].empty() ? fmt::format("{}.{}", match[1], match[2]) : "none", line.evidence()};
      }
    } else if (question == Question::cuda && release.find(word)) {
      // A ROCm build says None too.
      if (word != "None") {
        app().torch_cuda = {std::string(word), line.evidence()};
      }
    } else if (question == Question::available && (word == "True" || word == "False")) {
      if (AppFacts& known = app(); word == "False") {
        known.torch_devices = {0, line.evidence()};
        unavailable_ = true;
      }
    } else if (const auto count = question == Question::count ? parse_number<unsigned>(word) : std::nullopt) {
      // It counts through NVML, and so can count GPUs that it cannot use.
      Evidence from = line.evidence();
      if (line.text == word) {
        from.text = "torch.cuda.device_count(): " + from.text;
      }
      if (!unavailable_) {
        app().torch_devices = {static_cast<double>(*count), from};
      }
    } else {
      return false;
    }
    return true;
  }

  std::deque<Question> asked_;
  bool unavailable_ = false;
};

}  // namespace

std::unique_ptr<Parser> make_pytorch_parser(Section& section) { return std::make_unique<PytorchParser>(section); }

}  // namespace gpusleuth::paste
