#include "model/jobs/code_location.hpp"

#include <algorithm>

#include "base/strings/pattern.hpp"

namespace gpusleuth {

std::string CodeLocation::to_text() const {
  std::string words = file;
  if (line > 0) {
    words += fmt::format(":{}", line);
  }
  if (!function.empty()) {
    words += " in " + function;
  }
  return words;
}

bool is_user_code(std::string_view file) {
  static const Pattern foreign(
      R"((?:site|dist)-packages|(?:^|[/\\])lib(?:64)?/python\d|[/\\]Lib[/\\]|\.egg[/\\]|)"
      // Launch scripts of packages, and Cython's sources, whose paths are those of the machine that built them.
      R"(/s?bin/[^/.]+$|\.p(?:yx|xi|xd)$|)"
      // Code that torch.compile, TensorFlow's AutoGraph and torch.fx generate, our own hook for timelines, and
      // frameworks in their own images.
      R"(/torchinductor_|/[a-z2-7]{2}/c[a-z2-7]{50,}\.py$|/gpusleuth-timeline-|^/(?:sgl-workspace/sglang|vllm-workspace/vllm|opt/pytorch)/|__autograph_generated_file|^<)");
  // A notebook's cell is the user's.
  return file.starts_with("<ipython-input") || (!file.empty() && !foreign.find(file));
}

std::optional<CodeLocation> innermost_user_frame(std::span<const CodeLocation> frames) {
  const auto found = std::ranges::find_if(frames, is_user_code, &CodeLocation::file);
  if (found == frames.end()) {
    return std::nullopt;
  }
  return *found;
}

}  // namespace gpusleuth
