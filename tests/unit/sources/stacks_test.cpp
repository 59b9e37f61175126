// The reader itself is tested on real Pythons, in tests/e2e/test_stacks.py.

#include <gmock/gmock.h>

#include "stacks/line_table.hpp"
#include "stacks/permission.hpp"
#include "support.hpp"

namespace gpusleuth::stacks {
namespace {

using namespace std::string_view_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::vector<unsigned> lines_of_table(const LineTable& table, uint64_t instructions) {
  std::vector<unsigned> lines;
  lines.reserve(instructions);
  for (uint64_t index = 0; index < instructions; ++index) {
    lines.push_back(table.line_at(2 * index));
  }
  return lines;
}

TEST(LineTable, Python39JumpsFarAndBackAndItsLastLineHolds) {
  EXPECT_THAT(lines_of_table(LineTable("\x00\x01\x02\x7F\x00\x49\x04\xFE"sv, 9, 10), 5),
              ElementsAre(11, 211, 211, 209, 209));
}

TEST(LineTable, Python310HasInstructionsWithoutALine) {
  EXPECT_THAT(lines_of_table(LineTable("\x02\x01\x02\x80\x00\x7F\x02\x03"sv, 10, 10), 4), ElementsAre(11, 0, 141, 0));
}

TEST(LineTable, Python311HasFiveFormsOfEntry) {
  // Short, one line on, without a line, 100 lines on without columns, and 2 lines back in the long form.
  constexpr auto kTable = "\x80\x00\xD9\x04\x08\xF8\xE8\x48\x03\xF0\x05\x00\x01\x01"sv;
  EXPECT_THAT(lines_of_table(LineTable(kTable, 11, 10), 7), ElementsAre(10, 11, 11, 0, 111, 109, 0));
}

std::string advice_with(const std::map<std::string, std::string>& files) {
  const TempTree tree;
  tree.write("", files);
  return permission_advice(tree.root());
}

TEST(PermissionAdvice, FitsYamasSetting) {
  const std::string scope = "proc/sys/kernel/yama/ptrace_scope";
  EXPECT_THAT(advice_with({}), AllOf(HasSubstr("as the job's user"), Not(HasSubstr("ptrace_scope"))));
  EXPECT_EQ(advice_with({{scope, "0\n"}}), advice_with({}));
  EXPECT_THAT(advice_with({{scope, "1\n"}}), HasSubstr("Start the job with `gpusleuth run"));
  EXPECT_THAT(advice_with({{scope, "2\n"}}), HasSubstr("sysctl kernel.yama.ptrace_scope=1"));
  EXPECT_THAT(advice_with({{scope, "3\n"}}), AllOf(HasSubstr("reboot"), Not(HasSubstr("root"))));
}

TEST(PermissionAdvice, FitsTheContainer) {
  EXPECT_THAT(advice_with({{".dockerenv", ""}}), HasSubstr("--cap-add SYS_PTRACE"));
  EXPECT_THAT(advice_with({{".dockerenv", ""}, {"var/run/secrets/kubernetes.io/token", ""}}),
              HasSubstr("securityContext"));
}

TEST(PermissionAdvice, DoesNotAskForACapabilityThatWeHave) {
  EXPECT_THAT(advice_with({{"proc/self/status", "CapEff:\t0000000000080000\nCapBnd:\t0\n"}}), HasSubstr("seccomp"));
  EXPECT_THAT(advice_with({{"proc/self/status", "CapEff:\t00000000a80425fb\nCapBnd:\t0\n"}}), HasSubstr("as root"));
}

}  // namespace
}  // namespace gpusleuth::stacks
