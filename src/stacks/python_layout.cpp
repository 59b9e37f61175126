#include "stacks/python_layout.hpp"

#include <algorithm>
#include <cerrno>

namespace gpusleuth::stacks {
namespace {

constexpr unsigned kOldestMinor = 9;
constexpr unsigned kNewestMinor = 15;
constexpr unsigned kFirstWithDebugOffsets = 13;
constexpr unsigned kReleaseCandidate = 0xC;  // structures still change in alpha and beta releases

// The start of _Py_DebugOffsets.
constexpr std::string_view kCookie = "xdebugpy";
constexpr Address kVersionAt = 8;
constexpr Address kFreeThreadedAt = 16;

// PyInterpreterState is by far the largest of the structures.
constexpr Address kLargestOffset = Address{1} << 20U;

struct Row {
  Address PythonLayout::* member;
  std::array<uint16_t, kNewestMinor - kOldestMinor + 1> by_version;
};

constexpr std::array kRows{
#define PYTHON_OFFSET(name, ...) Row{&PythonLayout::name, {__VA_ARGS__}},
#include "stacks/python_offsets.inc"
#undef PYTHON_OFFSET
};

constexpr std::array kOfLargeStructures{&PythonLayout::interpreters_head, &PythonLayout::threads_head,
                                        &PythonLayout::collector, &PythonLayout::collector_is_running};

void derive_offsets(PythonLayout& layout) {
  layout.runtime_main_interpreter = layout.interpreters_head + 8;
  if (layout.minor <= 11) {
    layout.runtime_main_thread_id = layout.interpreters_head + 40;
    layout.string_other_data = layout.string_ascii_data + 24;
  } else {
    layout.runtime_main_thread_id = layout.interpreters_head + 24;
    layout.string_other_data = layout.string_ascii_data + 16;
  }
  if (layout.minor == 11) {
    layout.cframe_frame = 8;
  } else if (layout.minor == 12) {
    layout.cframe_frame = 0;
  }
  if (layout.code_copies != 0) {
    layout.code_first_traceable = layout.code_copies - 16;
  } else if (!layout.has_frame_objects()) {
    layout.code_first_traceable = layout.code_instructions - 16;
  }
  layout.string_kind_bit = layout.is_free_threaded && layout.minor >= 14 ? 8 : 2;
}

Failure unsupported(std::string message) { return fail(Error{std::move(message), ENOTSUP}); }

}  // namespace

std::optional<uint64_t> read_stated_version(ProcessMemory& memory, Address runtime) {
  if (memory.bytes(runtime, kCookie.size()) != kCookie) {
    return std::nullopt;
  }
  return memory.get<uint64_t>(runtime + kVersionAt);
}

Result<PythonLayout> read_layout(ProcessMemory& memory, Address runtime, uint64_t version) {
  const uint64_t major = version >> 24U;
  PythonLayout layout{.minor = static_cast<uint8_t>(version >> 16U)};
  if (major != 3 || layout.minor < kOldestMinor || layout.minor > kNewestMinor) {
    return unsupported(fmt::format("it runs Python {}.{}, and only the stacks of 3.{} to 3.{} can be read", major,
                                   layout.minor, kOldestMinor, kNewestMinor));
  }
  if ((version >> 4U) % 16 < kReleaseCandidate) {
    return unsupported(fmt::format("it runs an alpha or beta release of Python {}", layout.version()));
  }
  bool is_sound = true;
  for (const Row& row : kRows) {
    Address offset = row.by_version.at(layout.minor - kOldestMinor);
    if (layout.minor >= kFirstWithDebugOffsets && offset != 0) {
      offset = memory.get<Address>(runtime + offset).value_or(kLargestOffset);
    }
    const bool may_be_far = std::ranges::count(kOfLargeStructures, row.member) > 0;
    is_sound = is_sound && offset < (may_be_far ? kLargestOffset : kLargestObjectOffset);
    layout.*row.member = offset;
  }
  if (!is_sound || layout.code_first_line >= layout.code_line_table) {
    return unsupported(fmt::format("it runs a build of Python {} whose structures we do not know", layout.version()));
  }
  if (layout.minor >= kFirstWithDebugOffsets) {
    layout.is_free_threaded = memory.get<uint64_t>(runtime + kFreeThreadedAt) == 1U;
  }
  derive_offsets(layout);
  return layout;
}

}  // namespace gpusleuth::stacks
