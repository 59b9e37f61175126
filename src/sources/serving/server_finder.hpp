#pragma once

#include <span>

#include "base/files.hpp"
#include "formats/serving/server_settings.hpp"

namespace gpusleuth {

struct ServerAddress {
  std::string host;
  uint16_t port = 0;

  // Whether both lead to one socket, as far as their text shows.
  [[nodiscard]] bool is_same_as(const ServerAddress& other) const;
};

// An inference server that runs on this node's GPUs.
struct FoundServer {
  uint32_t front_pid = 0;                // of the process that listens for requests
  std::vector<uint32_t> gpu_pids;        // itself or its descendants
  std::optional<ServerCommand> command;  // absent for one that is known only by a given address
  std::optional<ServerAddress> address;  // at which we reach it
  std::string problem;                   // why it has no address
};

// Finds inference servers among the processes and their ancestors: by their command lines, if `by_command` is set, and
// as the holders of the given addresses. It reads /proc under the root, which may block, and opens no connection.
//
// An address is only ever that of a socket on which the server's own process listens. A server's other sockets belong
// to NCCL and the like, and a request would disturb them.
std::vector<FoundServer> find_servers(const Folder& root, std::span<const uint32_t> gpu_pids, bool by_command,
                                      std::span<const ServerAddress> given);

}  // namespace gpusleuth
