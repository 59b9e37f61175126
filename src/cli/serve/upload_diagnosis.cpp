#include "cli/serve/upload_diagnosis.hpp"

#include <sys/resource.h>

#include "base/files.hpp"
#include "base/system/command_output.hpp"
#include "cli/profile_pages.hpp"
#include "intake/diagnose_inputs.hpp"

namespace gpusleuth {
namespace {

constexpr std::string_view kCommand = "judge-upload";
constexpr Duration kTimeout = 20s;
constexpr rlim_t kLargestHeap = rlim_t{20} << 20U;
constexpr size_t kMostCopiedBytes = size_t{16} << 20U;
constexpr size_t kLargestAnswer = size_t{2} << 20U;

Failure too_much() {
  return fail("This is more than the page can judge. Save it to a file, and pass that to gpusleuth doctor.");
}

void limit_this_process() {
  // A sanitizer maps far more than that for itself.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  const rlimit heap{kLargestHeap, kLargestHeap};
  setrlimit(RLIMIT_DATA, &heap);
#endif
  const rlimit none{0, 0};
  setrlimit(RLIMIT_CORE, &none);
}

Result<std::string> judge_standard_input() {
  try {
    Intake intake({.most_copied_bytes = kMostCopiedBytes});
    auto json = intake.add_file("paste", Fd(dup(STDIN_FILENO)))
                    .and_then([&] { return diagnose_inputs(intake, {.source = "paste"}); })
                    .map([](const Analysis& analysis) { return paste_answer_with_views(analysis, kLargestAnswer); });
    if (json && json->size() > kLargestAnswer) {
      return too_much();
    }
    return json;
  } catch (const std::bad_alloc& /*error*/) {
    return too_much();
  }
}

Result<int> run_judge(const Invocation& /*call*/) {
  limit_this_process();
  const Result<std::string> json = judge_standard_input();
  if (!json) {
    return write_standard_output(json.error().message).map([] { return kExitError; });
  }
  return write_standard_output(*json).map([] { return 0; });
}

}  // namespace

Result<std::string> diagnose_upload(const Fd& upload) {
  std::string output;
  // /proc/self/exe still leads to the running binary after a package upgrade has replaced the file.
  const auto end = run_command(
      {"/proc/self/exe", std::string(kCommand)}, Clock::now() + kTimeout,
      [&](std::string_view piece) { output += piece; }, upload.get());
  if (!end) {
    return fail(end.error());
  }
  if (!end->timed_out && end->exit_status == 0) {
    return output;
  }
  if (end->exit_status == kExitError) {
    return fail("{}", output);
  }
  return too_much();
}

Command diagnose_upload_command() { return {kCommand, "", "", {}, run_judge}; }

}  // namespace gpusleuth
