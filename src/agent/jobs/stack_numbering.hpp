#pragma once

#include <unordered_map>

#include "model/profiles/stack_samples.hpp"
#include "stacks/python_process.hpp"

namespace gpusleuth {

// Gives each distinct Python stack of a job a number, so that a sample takes only a few bytes. The table has a fixed
// largest size.
class StackNumbering {
 public:
  // Returns the source text of a frame's line, or an empty string.
  using LineReader = std::function<std::string(const CodeLocation& frame)>;

  // Absent for a sample without frames. Once the table is full, a new stack counts as the part of it that is known.
  std::optional<StackId> number(const MainThreadSample& sample, const LineReader& read_line);

  // Returns the names and stacks that were added since the last call.
  StackTable remove_added() { return std::exchange(added_, {}); }

 private:
  std::optional<NameId> name_id(ProfileName::Kind kind, std::string_view text);
  std::optional<NameId> frame_id(const CodeLocation& frame);
  bool descend(StackId& stack, std::optional<NameId> name);

  std::unordered_map<std::string, NameId> names_;            // by the kind's byte and the text
  std::unordered_map<uint64_t, StackId> stacks_;             // by the caller and the name
  std::unordered_map<NameId, std::optional<NameId>> lines_;  // by their frames
  StackTable added_;
  std::string key_;  // these two only save allocations
  std::string frame_text_;
};

}  // namespace gpusleuth
