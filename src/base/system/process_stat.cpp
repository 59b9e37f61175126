#include "base/system/process_stat.hpp"

#include <unistd.h>

#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace gpusleuth {

std::optional<ProcessStat> read_process_stat(const Folder& process) {
  // Places among the fields after the name, which may itself hold blanks and brackets.
  constexpr size_t kParent = 1;
  constexpr size_t kMajorFaults = 9;  // then those of reaped children
  constexpr size_t kUserTicks = 11;   // then system
  constexpr size_t kReapedUserTicks = 13;
  constexpr size_t kStartTicks = 19;
  const std::string text = process.start_of("stat", 512);
  const size_t name_end = text.rfind(')');
  const std::vector<std::string_view> fields = split_words(std::string_view(text).substr(name_end + 1));
  if (fields.size() <= kStartTicks) {
    return std::nullopt;
  }
  const auto number = [&](size_t at) { return parse_number<double>(fields[at]).value_or(0); };
  const auto ticks_per_second = static_cast<double>(sysconf(_SC_CLK_TCK));
  return ProcessStat{.name = std::string(cut(std::string_view(text).substr(0, name_end), "(").second),
                     .state = fields[0].front(),
                     .parent = parse_number<unsigned>(fields[kParent]).value_or(0),
                     .major_faults = number(kMajorFaults) + number(kMajorFaults + 1),
                     .cpu_seconds = (number(kUserTicks) + number(kUserTicks + 1)) / ticks_per_second,
                     .reaped_cpu_seconds = (number(kReapedUserTicks) + number(kReapedUserTicks + 1)) / ticks_per_second,
                     .started = number(kStartTicks) / ticks_per_second};
}

}  // namespace gpusleuth
