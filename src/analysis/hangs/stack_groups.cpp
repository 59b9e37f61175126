#include "analysis/hangs/stack_groups.hpp"

#include <algorithm>

#include "base/strings/pattern.hpp"
#include "base/strings/secrets.hpp"

namespace gpusleuth::analysis {
namespace {

// Where a package is installed says nothing, and may differ between hosts.
CodeLocation shortened(CodeLocation frame) {
  static const Pattern place(R"(^.*/((?:site|dist)-packages/.*)|^.*/(lib(?:64)?/python\d.*))");
  if (const Match match = place.find(frame.file)) {
    frame.file = match.text(1) + match.text(2);
  }
  return frame;
}

// The innermost frame, and then the user's own. Where there are few of those, the next frames fill the room.
Stack select_frames(const Stack& stack) {
  constexpr size_t kMostFrames = 5;
  constexpr ptrdiff_t kFewUserFrames = 2;
  const auto first_own = std::ranges::find_if(stack, is_user_code, &CodeLocation::file);
  const bool is_deep_in_a_framework =
      std::ranges::count_if(stack, is_user_code, &CodeLocation::file) < kFewUserFrames &&
      first_own - stack.begin() > static_cast<ptrdiff_t>(kMostFrames);
  Stack selected;
  for (auto frame = stack.begin(); frame != stack.end() && selected.size() < kMostFrames; ++frame) {
    const bool fills_room = is_deep_in_a_framework && selected.size() + 1 < kMostFrames;
    if (frame == stack.begin() || fills_room || is_user_code(frame->file)) {
      selected.push_back(shortened(*frame));
    }
  }
  return selected;
}

StackReport make_stack_report(const Rank& rank, StackReport::State state) {
  constexpr size_t kLongestLine = 120;
  StackReport report{.state = state};
  if (state == StackReport::State::in_collective) {
    report.collective = rank.activity.collective;
  }
  if (!rank.process->stacks.empty()) {
    report.frames = select_frames(rank.process->stacks.back());
  }
  if (!report.frames.empty() && is_user_code(report.frames.front().file)) {
    report.source_line = mask_secrets(rank.activity.source_line).substr(0, kLongestLine);
  }
  return report;
}

}  // namespace

std::vector<StackReport> group_by_stack(const JobRanks& job, std::span<const StackReport::State> states) {
  std::vector<StackReport> groups;
  if (!job.ended.empty()) {
    groups.push_back({.ranks = job.ended, .state = StackReport::State::ended});
  }
  for (size_t at = 0; at < job.ranks.size(); ++at) {
    const Rank& rank = job.ranks[at];
    StackReport own = make_stack_report(rank, states[at]);
    auto group = std::ranges::find_if(groups, [&](const StackReport& known) { return known.is_at_same_place(own); });
    if (group == groups.end()) {
      group = groups.insert(group, std::move(own));
    }
    if (rank.number) {
      group->ranks.push_back(*rank.number);
    } else {
      group->pids.push_back(rank.process->pid);
    }
  }
  for (StackReport& group : groups) {
    group.world_size = job.world_size;
  }
  std::ranges::stable_sort(groups, {}, [](const StackReport& group) { return std::pair(group.waits(), group.size()); });
  return groups;
}

}  // namespace gpusleuth::analysis
