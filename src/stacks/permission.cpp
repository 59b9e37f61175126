#include "stacks/permission.hpp"

#include <linux/capability.h>

#include "stacks/python_process.hpp"

namespace gpusleuth {
namespace stacks {
namespace {

// The values of kernel.yama.ptrace_scope, above 0.
constexpr double kOnlyDescendants = 1;
constexpr double kOnlyWithCapability = 2;
constexpr double kNobody = 3;

bool has_ptrace_capability(const Folder& root) {
  const std::string status = root.text("proc/self/status");
  std::string_view rest = cut(status, "CapEff:").second;
  return (parse_number<uint64_t>(consume_word(rest), 16).value_or(0) >> unsigned{CAP_SYS_PTRACE}) % 2 == 1;
}

// We never advise setcap: a binary with that capability would show every user's processes to all who can run it.
std::string how_to_get_capability(const Folder& root) {
  if (root.exists("var/run/secrets/kubernetes.io")) {
    return "add SYS_PTRACE to securityContext.capabilities.add of this container, and run it as root";
  }
  if (root.exists(".dockerenv") || root.exists("run/.containerenv")) {
    return "start this container with --cap-add SYS_PTRACE, and run gpusleuth in it as root";
  }
  return "run gpusleuth as root, or as a service with AmbientCapabilities=CAP_SYS_PTRACE";
}

}  // namespace

std::string permission_advice(const Folder& root) {
  const double scope = root.number("proc/sys/kernel/yama/ptrace_scope").value_or(0);
  if (scope >= kNobody) {
    return "This machine lets no process read another, because kernel.yama.ptrace_scope is 3. An administrator must "
           "set it to 1 in /etc/sysctl.d and reboot.";
  }
  if (has_ptrace_capability(root)) {
    return "gpusleuth has CAP_SYS_PTRACE, so either the job is outside its user namespace, or a seccomp, AppArmor or "
           "SELinux policy forbids the system call process_vm_readv. Run gpusleuth where the job runs, or allow that "
           "call.";
  }
  const std::string capability = how_to_get_capability(root);
  if (scope == kOnlyWithCapability) {
    return fmt::format(
        "Reading a process needs CAP_SYS_PTRACE on this machine, because kernel.yama.ptrace_scope is 2. Either {}, or "
        "have an administrator run `sysctl kernel.yama.ptrace_scope=1` on the host.",
        capability);
  }
  if (scope == kOnlyDescendants) {
    return fmt::format(
        "On this machine a user may read only the processes that the reader started, because kernel.yama.ptrace_scope "
        "is 1. Start the job with `gpusleuth run -- COMMAND`. To read a job that runs already, or another user's, {}.",
        capability);
  }
  return fmt::format(
      "Without CAP_SYS_PTRACE, only processes of the same user can be read, and none that has changed its user or "
      "gained privileges. Run gpusleuth as the job's user, or {}.",
      capability);
}

}  // namespace stacks

std::string how_to_allow_reading() { return stacks::permission_advice(Folder()); }

}  // namespace gpusleuth
