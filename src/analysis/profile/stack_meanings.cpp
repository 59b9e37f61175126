#include "analysis/profile/stack_meanings.hpp"

namespace gpusleuth::analysis {
namespace {

bool is_of_framework(Activity activity) { return activity >= Activity::framework && activity <= Activity::transfer; }

// Whether what a frame or a line shows takes the place of what its callers show.
bool replaces(Activity inner, Activity outer, bool is_line) {
  if (inner == Activity::none || inner == Activity::serving || outer >= Activity::collective) {
    return false;
  }
  if (outer == Activity::none) {
    return true;
  }
  // A framework that waits for its own threads is at work.
  if (outer == Activity::framework || outer == Activity::loop) {
    return inner != Activity::blocked && (is_line || inner != Activity::queue);
  }
  // A library that works on the host may call a model. All else is a detail of the outer one.
  return outer == Activity::host && !is_line && is_of_framework(inner);
}

}  // namespace

StackMeaning StackMeanings::inside(StackMeaning outer, NameId name) {
  std::optional<KnownName>& known = known_names_[name];
  if (!known) {
    known = {meaning_of(names_[name]), activity_of(names_[name])};
  }
  const auto& [meaning, activity] = *known;
  const ProfileName::Kind kind = names_[name].kind;
  const bool is_line = kind == ProfileName::Kind::statement;
  if (kind == ProfileName::Kind::python) {
    outer.frame = name;
    outer.ends_in_framework = is_of_framework(activity);
  }
  if (meaning.is_users_frame && meaning.phase != Phase::profiler) {
    outer.users_frame = name;
  }
  // A compiler's garbage is part of its cost. Any other is the collector's, whatever it interrupts.
  const bool is_collection = meaning.phase == Phase::gc && outer.phase != Phase::compile;
  if (is_collection || (meaning.phase != Phase::none && !covers_callees(outer.phase))) {
    outer.phase = meaning.phase;
    outer.mark = name;
  } else if (is_line && outer.phase == Phase::none) {
    outer.mark = name;
  }
  if (replaces(activity, outer.activity, is_line)) {
    outer.activity = activity;
  }
  outer.is_in_loop = outer.is_in_loop || activity == Activity::loop;
  outer.is_serving = outer.is_serving || activity == Activity::serving;
  return outer;
}

StackMeaning StackMeanings::of(StackId stack) {
  known_names_.resize(names_.size());
  known_stacks_.resize(stacks_.size());
  std::vector<StackId> unknown;
  for (; stack != kNoStack && !known_stacks_[stack]; stack = stacks_[stack].caller) {
    unknown.push_back(stack);
  }
  StackMeaning meaning;
  if (stack != kNoStack) {
    meaning = known_stacks_[stack].value_or(meaning);
  }
  for (; !unknown.empty(); unknown.pop_back()) {
    meaning = inside(meaning, stacks_[unknown.back()].name);
    known_stacks_[unknown.back()] = meaning;
  }
  return meaning;
}

}  // namespace gpusleuth::analysis
