// PyTorch's version and device count: with labels, or as the bare answers to the command above them.

#include <algorithm>
#include <deque>

#include "base/strings/pattern.hpp"
#include "formats/paste/parser_factories.hpp"

namespace gpusleuth::paste {
namespace {

// What a command can ask PyTorch.
enum class Question : uint8_t { version, cuda, available, count };

Question question_named(std::string_view name) {
  if (name == "__version__") {
    return Question::version;
  }
  if (name == "version.cuda") {
    return Question::cuda;
  }
  if (name == "is_available") {
    return Question::available;
  }
  return Question::count;
}

class PytorchParser final : public Parser {
 public:
  explicit PytorchParser(OutputSection& owner) : Parser(owner, "pytorch") {
    static const Pattern question(R"(__version__|version\.cuda|is_available|device_count)");
    if (contains(owner.command(), "torch")) {
      for (const Match& match : question.find_all(owner.command())) {
        asked_.push_back(question_named(match[0]));
      }
    }
  }

  Recognition parse_line(const Line& line) override {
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
      if (question == Question::version && !asked_.empty() && text[0] <= '9') {
        continue;
      }
      const Match match = pattern->find(text);
      if (match && answer(question, first_nonempty({match[1], match[2]}), line)) {
        std::erase(asked_, question);
        known = true;
      }
    }
    if (known) {
      return Recognition::certain;
    }
    return read_bare(line);
  }

 private:
  // The answers come in the order of the questions, perhaps among labels of the user's own.
  Recognition read_bare(const Line& line) {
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
    return certain_if(known);
  }

  // This and the functions below it return whether the word can be an answer to the question, and store it if so.
  bool answer(Question question, std::string_view word, const Line& line) {
    switch (question) {
      case Question::version:
        return read_version(word, line);
      case Question::cuda:
        return read_cuda_version(word, line);
      case Question::available:
        return read_availability(word, line);
      case Question::count:
        return read_device_count(word, line);
    }
    return false;
  }

  bool read_version(std::string_view word, const Line& line) {
    static const Pattern build(R"(^\d+\.\d+\.\d+[^+]*(?:\+(?:cu(\d+)(\d)|(cpu))?)?)");
    const Match match = build.find(word);
    if (!match) {
      return false;
    }
    AppFacts& app = host_facts().app;
    app.torch_version = {std::string(word), line.evidence()};
    if (!match[1].empty()) {
      app.torch_cuda = {fmt::format("{}.{}", match[1], match[2]), line.evidence()};
    } else if (!match[3].empty()) {
      app.torch_cuda = {"none", line.evidence()};
    }
    return true;
  }

  bool read_cuda_version(std::string_view word, const Line& line) {
    static const Pattern release(R"(^\d+\.\d+$)");
    if (release.find(word)) {
      host_facts().app.torch_cuda = {std::string(word), line.evidence()};
      return true;
    }
    // A build for ROCm says None too, so this does not show a build without GPU support.
    return word == "None";
  }

  bool read_availability(std::string_view word, const Line& line) {
    if (word != "True" && word != "False") {
      return false;
    }
    AppFacts& app = host_facts().app;
    if (word == "False") {
      app.torch_devices = {0, line.evidence()};
      unavailable_ = true;
    }
    return true;
  }

  bool read_device_count(std::string_view word, const Line& line) {
    const auto count = parse_number<unsigned>(word);
    // PyTorch counts through NVML, and so can count GPUs that it cannot use.
    if (count && !unavailable_) {
      Evidence from = line.evidence();
      if (line.text == word) {
        from.text = "torch.cuda.device_count(): " + from.text;
      }
      host_facts().app.torch_devices = {static_cast<double>(*count), from};
    }
    return count.has_value();
  }

  std::deque<Question> asked_;  // what the command asks and no line has answered yet, in its order
  bool unavailable_ = false;    // is_available() has said False
};

}  // namespace

std::unique_ptr<Parser> make_pytorch_parser(OutputSection& section) { return std::make_unique<PytorchParser>(section); }

}  // namespace gpusleuth::paste
