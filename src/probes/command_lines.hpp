#pragma once

#include <string>
#include <vector>

#include "base/clock.hpp"

// Builds the command lines that run a test here, on a peer or on both, so that none of its processes outlives us.
namespace gpusleuth {

// A program and its arguments, or a part of them.
using Arguments = std::vector<std::string>;

inline Arguments operator+(Arguments words, const Arguments& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

// The second node of a test across nodes.
struct Peer {
  std::string address;            // as the user gave it, perhaps with a user before an @
  std::string launcher;           // ssh, mpirun or srun
  std::string own_name;           // of this node, for mpirun and srun
  std::string mpirun = "mpirun";  // by its full path, Open MPI finds itself on the peer too

  [[nodiscard]] std::string host() const { return address.substr(address.find('@') + 1); }
};

// The command as one line that a POSIX shell would split into the same words.
std::string as_typed(const Arguments& words);

// Wraps a command so that it, and all that it has started, ends when its standard input closes. In any case it ends
// 10 s after `limit`.
Arguments guarded(const Arguments& command, Duration limit);

// Wraps a command so that it runs on the CPUs near an RDMA device, if that is possible.
Arguments near_nic(const std::string& device, const Arguments& command);

// Wraps a command so that it runs on the peer. The result is guarded.
Arguments on_peer(const Peer& peer, const Arguments& command, Duration limit);

// Wraps a command so that it runs once on each of the two nodes, joined by MPI. The result is not guarded.
Arguments on_both(const Peer& peer, const Arguments& command, Duration limit);

}  // namespace gpusleuth
