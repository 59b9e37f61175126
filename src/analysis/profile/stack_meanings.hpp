#pragma once

#include "analysis/profile/host_view.hpp"
#include "model/profiles/stack_samples.hpp"

namespace gpusleuth::analysis {

// Parts of the names of the frames in which a DataLoader starts or stops its workers, separated by bars. Such a frame
// becomes its stack's `mark`.
inline constexpr std::string_view kWorkerRestarts = "): _get_iterator|): _shutdown_workers";

// What the rules need to know of one sampled stack.
struct StackMeaning {
  NameId frame = kNoName;        // the innermost
  NameId users_frame = kNoName;  // the innermost of the user's
  NameId mark = kNoName;         // the frame that shows the phase, or else the innermost, or the text of its line
  Phase phase = Phase::none;
  Activity activity = Activity::none;
  bool is_in_loop = false;         // of a model that is at work
  bool is_serving = false;         // in a server's loop
  bool ends_in_framework = false;  // the innermost frame is a framework's
};

// Works out each stack's meaning once. The two lists must outlive it, and may grow meanwhile.
class StackMeanings {
 public:
  StackMeanings(const std::vector<ProfileName>& names, const std::vector<StackTable::Stack>& stacks)
      : names_(names), stacks_(stacks) {}

  // `stack` must be in the list, or kNoStack.
  StackMeaning of(StackId stack);

 private:
  struct KnownName {
    NameMeaning meaning;
    Activity activity{};
  };

  StackMeaning inside(StackMeaning outer, NameId name);

  const std::vector<ProfileName>& names_;
  const std::vector<StackTable::Stack>& stacks_;
  std::vector<std::optional<KnownName>> known_names_;
  std::vector<std::optional<StackMeaning>> known_stacks_;
};

}  // namespace gpusleuth::analysis
