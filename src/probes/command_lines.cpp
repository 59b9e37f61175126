#include "probes/command_lines.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace gpusleuth {
namespace {

// `timeout` gives the command its own process group. A background reader waits for the end of standard input, and
// outlives this shell if we are killed. It sends TERM first, since mpirun, srun and dcgmi then stop what they have
// started elsewhere, and KILL 3.5 s later. The script is one line, because some login shells accept no more.
constexpr auto kGuard = R"(exec 3<&0; timeout -k 3 "$@" </dev/null 3<&- & job=$! ; )"
                        R"({ read -r _ <&3; kill $job; n=0; while [ $n -lt 35 ]; do sleep 0.1; n=$((n + 1)); done; )"
                        R"(kill -s KILL -- -$job; } >/dev/null 2>&1 & wait $job; status=$?; )"
                        R"(kill $! 2>/dev/null; kill -s KILL -- -$job 2>/dev/null; exit $status)";

constexpr auto kNearNic = R"(cpus=$(cat "/sys/class/infiniband/$0/device/local_cpulist" 2>/dev/null) && )"
                          R"(taskset -c "$cpus" true 2>/dev/null && exec taskset -c "$cpus" "$@"; exec "$@")";

// The seconds for `timeout`. They are more than `limit`, so that our own deadline comes first.
std::string timeout_argument(Duration limit) { return fmt::format("{:.0f}", to_seconds(limit) + 10); }

// Open MPI 4 and 5 and MPICH all know these spellings.
Arguments mpirun(const std::string& program, const std::string& hosts, int ranks) {
  return {"env",
          "OMPI_ALLOW_RUN_AS_ROOT=1",
          "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
          program,
          "-n",
          std::to_string(ranks),
          "--host",
          hosts,
          "--bind-to",
          "none"};
}

Arguments srun(const std::string& hosts, int ranks) {
  return {"srun",
          "--overlap",
          "--immediate=30",
          fmt::format("--nodes={}", ranks),
          fmt::format("--ntasks={}", ranks),
          "--nodelist=" + hosts,
          "--cpu-bind=none"};
}

Arguments launch(const Peer& peer, const std::string& hosts, int ranks, const Arguments& command, Duration limit) {
  const Arguments limited = Arguments{"timeout", "--foreground", "-k", "3", timeout_argument(limit)} + command;
  if (peer.launcher == "srun") {
    return srun(hosts, ranks) + limited;
  }
  return mpirun(peer.mpirun, hosts, ranks) + limited;
}

}  // namespace

std::string as_typed(const Arguments& words) {
  std::vector<std::string> typed;
  for (const std::string& word : words) {
    const bool is_plain = !word.empty() && std::ranges::all_of(word, [](char c) {
      return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains("@%+=:,./-_", {&c, 1});
    });
    if (is_plain) {
      typed.push_back(word);
    } else {
      typed.push_back("'" + join(split(word, '\''), R"('\'')") + "'");
    }
  }
  return join(typed, " ");
}

Arguments guarded(const Arguments& command, Duration limit) {
  return Arguments{"sh", "-c", kGuard, "sh", timeout_argument(limit)} + command;
}

Arguments near_nic(const std::string& device, const Arguments& command) {
  return Arguments{"sh", "-c", kNearNic, device} + command;
}

Arguments on_peer(const Peer& peer, const Arguments& command, Duration limit) {
  if (peer.launcher != "ssh") {
    return guarded(launch(peer, peer.host(), 1, command, limit), limit);
  }
  // The guard runs on the peer, and sees the end of its input when ssh or the connection goes.
  return {"ssh",
          "-T",
          "-o",
          "BatchMode=yes",
          "-o",
          "ConnectTimeout=10",
          "-o",
          "ServerAliveInterval=5",
          "--",
          peer.address,
          as_typed(guarded(command, limit))};
}

Arguments on_both(const Peer& peer, const Arguments& command, Duration limit) {
  return launch(peer, peer.own_name + "," + peer.host(), 2, command, limit);
}

}  // namespace gpusleuth
