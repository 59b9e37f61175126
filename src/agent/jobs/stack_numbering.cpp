#include "agent/jobs/stack_numbering.hpp"

#include "base/strings/secrets.hpp"
#include "base/strings/unicode.hpp"

namespace gpusleuth {
namespace {

using NameKind = ProfileName::Kind;

constexpr size_t kMostNames = 50'000;
constexpr size_t kLongestFrame = 1024;
constexpr size_t kLongestLine = 200;
constexpr size_t kDeepestStack = 256;

}  // namespace

std::optional<NameId> StackNumbering::name_id(NameKind kind, std::string_view text) {
  key_.assign(1, static_cast<char>(kind)).append(text);
  if (const auto known = names_.find(key_); known != names_.end()) {
    return known->second;
  }
  if (names_.size() == kMostNames) {
    return std::nullopt;
  }
  const size_t longest = kind == NameKind::statement ? kLongestLine : kLongestFrame;
  added_.names.push_back({kind, printable(mask_secrets(text).substr(0, longest))});
  return names_.emplace(key_, static_cast<NameId>(names_.size())).first->second;
}

std::optional<NameId> StackNumbering::frame_id(const CodeLocation& frame) {
  frame_text_.assign(frame.file).append("(").append(std::to_string(frame.line)).append("): ").append(frame.function);
  return name_id(NameKind::python, frame_text_);
}

// Returns false, and leaves the stack as it is, where there is no name or no room.
bool StackNumbering::descend(StackId& stack, std::optional<NameId> name) {
  if (!name) {
    return false;
  }
  const uint64_t key = (uint64_t{stack} << 32U) | *name;
  auto known = stacks_.find(key);
  if (known == stacks_.end()) {
    if (stacks_.size() == StackTable::kMostStacks) {
      return false;
    }
    added_.stacks.push_back({stack, *name});
    known = stacks_.emplace(key, static_cast<StackId>(stacks_.size())).first;
  }
  stack = known->second;
  return true;
}

std::optional<StackId> StackNumbering::number(const MainThreadSample& sample, const LineReader& read_line) {
  constexpr size_t kLongestSourceLine = 4096;
  StackId stack = kNoStack;
  std::optional<NameId> innermost;
  bool is_whole = !sample.frames.empty();
  size_t depth = 0;
  for (auto frame = sample.frames.rbegin(); is_whole && frame != sample.frames.rend(); ++frame) {
    innermost = frame_id(*frame);
    // Imports have thousands of different stacks, and all mean the same.
    is_whole = descend(stack, innermost) && !frame->file.starts_with("<frozen importlib") && ++depth < kDeepestStack;
  }
  if (is_whole && innermost) {
    const auto [line, is_new] = lines_.try_emplace(*innermost);
    if (is_new) {
      if (const std::string text = read_line(sample.frames.front()); !text.empty()) {
        line->second = name_id(NameKind::statement, text.substr(0, kLongestSourceLine));
      }
    }
    descend(stack, line->second);
  }
  if (stack == kNoStack) {
    return std::nullopt;
  }
  if (sample.is_collecting) {
    descend(stack, name_id(NameKind::annotation, StackTable::kCollectorName));
  }
  return stack;
}

}  // namespace gpusleuth
