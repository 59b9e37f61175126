#pragma once

#include <unordered_map>

#include "model/profiles/stack_samples.hpp"
#include "stacks/python_process.hpp"

namespace gpusleuth {

// Gives each different stack of a job a number.
class StackNumbering {
 public:
  // Gives the text of a frame's line, or nothing.
  using LineReader = std::function<std::string(const CodeLocation& frame)>;

  // Absent for a sample without frames. Once the table is full, a new stack counts as the part of it that is known.
  std::optional<StackId> number(const MainThreadSample& sample, const LineReader& read_line);

  // What the table has gained since the last call.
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
