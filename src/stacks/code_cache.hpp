#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/jobs/code_location.hpp"
#include "stacks/frame_walker.hpp"
#include "stacks/line_table.hpp"

namespace gpusleuth::stacks {

// Turns frames into files, functions and lines. It remembers code objects by their address. Python reuses addresses,
// so each time that an entry is used, the bytes that identify the object are compared with the process's memory.
class CodeCache {
 public:
  CodeCache(const RemoteProcess& process, const PythonLayout& layout) : memory_(process), layout_(layout) {}

  struct Located {
    std::vector<CodeLocation> frames;  // the innermost first
    bool is_whole = true;
  };

  // `frames` begins with the outermost. As in a traceback, frames that have not begun to run are left out. Absent if a
  // frame does not fit its code object.
  //
  // A code object can be freed while it is read, so only one that was read before the frames were is trusted. The first
  // frame with new code is left out with all that it called, and the next call knows their code.
  std::optional<Located> locate(std::span<const RawFrame> frames);

 private:
  struct KnownBytes {
    Address address;
    std::string bytes;
  };

  struct Code {
    std::string file;
    std::string function;
    LineTable lines;
    int64_t size = INT64_MAX;  // of the instructions, in bytes, where the version tells it
    int64_t body_start = 0;    // the instructions before this offset only set the frame up
    std::vector<KnownBytes> identity;
  };

  const Code* find_unchanged(Address address);
  bool learn(std::span<const RawFrame> frames);
  bool is_code_object(Address address);
  std::optional<Code> read_code(Address address);
  std::optional<std::string> read_string(Address member, Code& code);
  std::optional<std::string> read_line_table(Address member, Code& code);
  std::optional<std::string> read_content(Address size_at, Address data, size_t size, Code& code);
  std::optional<int64_t> instruction_offset(const RawFrame& frame);

  ProcessMemory memory_;
  PythonLayout layout_;
  std::unordered_map<Address, Code> codes_;
  size_t bytes_read_ = 0;  // roughly the memory of all entries made since the cache was last emptied
  Address code_type_ = 0;  // of PyCode_Type, once it has been seen
};

}  // namespace gpusleuth::stacks
