#include "analysis/profile/name_meanings.hpp"

#include <algorithm>

#include "base/strings/pattern.hpp"

namespace gpusleuth::analysis {
namespace {

template <class Meaning>
struct Mark {
  Meaning meaning;
  Pattern pattern;
};

template <class Meaning, size_t Size>
Meaning first_match(const std::array<Mark<Meaning>, Size>& marks, std::string_view name) {
  for (const Mark<Meaning>& mark : marks) {
    if (mark.pattern.occurs_in(name)) {
      return mark.meaning;
    }
  }
  return {};
}

Phase phase_of(std::string_view name) {
  static const std::array marks{
#define PHASE(phase, expression) Mark<Phase>{Phase::phase, Pattern(expression)},
#include "analysis/profile/host_phases.inc"
#undef PHASE
  };
  return first_match(marks, name);
}

KernelClass class_of(std::string_view name) {
  static const std::array marks{
#define KERNELS(kind, expression) Mark<KernelClass>{KernelClass::kind, Pattern("(?i)" expression)},
#include "analysis/profile/kernel_classes.inc"
#undef KERNELS
  };
  return first_match(marks, name);
}

bool is_of_library(std::string_view file) {
  constexpr auto kLibraries = std::to_array<std::string_view>({
#define LIBRARIES(names) names,
#include "analysis/profile/library_names.inc"
#undef LIBRARIES
  });
  const std::string_view top = file.substr(0, file.find_first_of("/."));
  // A lone datasets.py is the user's, as the package of that name is a folder.
  if (file == "datasets.py") {
    return false;
  }
  return !top.empty() && std::ranges::any_of(kLibraries, [&](std::string_view names) { return is_one_of(top, names); });
}

}  // namespace

std::optional<CodeLocation> parse_frame(std::string_view text) {
  static const Pattern frame(R"(^(.+)\((\d+)\): (.+)$)");
  const Match match = frame.find(text);
  if (!match) {
    return std::nullopt;
  }
  return CodeLocation{match.text(1), match.whole(2).value_or(0), match.text(3)};
}

std::optional<FindingId> finding_of(Phase phase) {
  using Id = FindingId;
  constexpr auto kFindingOfPhase = std::to_array<std::pair<Phase, Id>>({{Phase::allocator, Id::code_allocator},
                                                                        {Phase::gc, Id::code_gc},
                                                                        {Phase::input, Id::code_input},
                                                                        {Phase::checkpoint, Id::code_checkpoint},
                                                                        {Phase::compile, Id::code_compile},
                                                                        {Phase::network, Id::code_network},
                                                                        {Phase::debug, Id::code_debug}});
  const auto* const found = std::ranges::find(kFindingOfPhase, phase, &std::pair<Phase, Id>::first);
  if (found == kFindingOfPhase.end()) {
    return std::nullopt;
  }
  return found->second;
}

Activity activity_of(const ProfileName& name) {
#define ROW(activity, expression) Mark<Activity>{Activity::activity, Pattern(expression)},
  static const std::array of_frames{
#define FRAME ROW
#define LINE(...)
#include "analysis/profile/activities.inc"
#undef FRAME
#undef LINE
  };
  static const std::array of_lines{
#define FRAME(...)
#define LINE ROW
#include "analysis/profile/activities.inc"
#undef FRAME
#undef LINE
  };
#undef ROW
  if (name.kind == ProfileName::Kind::statement) {
    return first_match(of_lines, name.text);
  }
  return first_match(of_frames, name.text);
}

NameMeaning meaning_of(const ProfileName& name) {
  if (name.kind == ProfileName::Kind::gpu_work) {
    return {.kernel_class = class_of(name.text)};
  }
  if (name.kind == ProfileName::Kind::statement) {
    return {};
  }
  NameMeaning meaning{.phase = phase_of(name.text)};
  if (name.kind == ProfileName::Kind::python) {
    const std::optional<CodeLocation> frame = parse_frame(name.text);
    meaning.is_users_frame = frame && is_user_code(frame->file) && !is_of_library(frame->file);
  }
  return meaning;
}

}  // namespace gpusleuth::analysis
