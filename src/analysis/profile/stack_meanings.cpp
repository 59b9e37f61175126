#include "analysis/profile/stack_meanings.hpp"

#include "base/text.hpp"

namespace gpusleuth::analysis {
namespace {

bool is_of_framework(Activity activity) { return activity >= Activity::framework && activity <= Activity::transfer; }

std::string_view folder_of(std::string_view frame) { return frame.substr(0, frame.rfind('/') + 1); }

// Whether what a frame or a line shows takes the place of what its callers show.
bool replaces(Activity inner, Activity outer, bool is_line) {
  if (inner == Activity::none || inner == Activity::wrapper || inner == Activity::serving ||
      outer >= Activity::collective) {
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
  const NameMeaning& meaning = known->meaning;
  Activity activity = known->activity;
  const ProfileName::Kind kind = names_[name].kind;
  const bool is_line = kind == ProfileName::Kind::statement;
  // A library can be installed anywhere, and a project's own folder can be named like one.
  const bool is_named_like_library = activity != Activity::none && activity != Activity::serving;
  if (meaning.is_users_frame && (!is_named_like_library || outer.users_frame == kNoName ||
                                 folder_of(names_[name].text) == folder_of(names_[outer.users_frame].text))) {
    outer.users_frame = name;
    if (is_named_like_library) {
      activity = Activity::none;
    }
  }
  if (kind == ProfileName::Kind::python) {
    outer.frame = name;
    outer.ends_in_framework = is_of_framework(activity);
  }
  // A compiler's garbage is part of its cost. Any other is the collector's, whatever it interrupts.
  const bool is_collection = meaning.phase == Phase::gc && outer.phase != Phase::compile;
  if (is_collection && outer.mark != kNoName && contains(names_[outer.mark].text, "collect(")) {
    outer.phase = Phase::gc;
  } else if (is_collection || (meaning.phase != Phase::none && !covers_callees(outer.phase))) {
    outer.phase = meaning.phase;
    outer.mark = name;
  } else if (outer.phase == Phase::input && contains_any(names_[name].text, kWorkerRestarts)) {
    outer.mark = name;
  } else if (is_line && outer.phase == Phase::none) {
    // A library's line means nothing to the user without its file.
    outer.mark = outer.frame == outer.users_frame ? name : outer.frame;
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
