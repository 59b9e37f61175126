#include "sources/serving/server_finder.hpp"

#include <filesystem>

#include "base/system/process_stat.hpp"
#include "formats/system/process_cgroup.hpp"
#include "formats/system/socket_table.hpp"
#include "sources/node/gpu_users.hpp"
#include "sources/node/node_facts.hpp"

namespace gpusleuth {
namespace {

using Sockets = std::vector<ListeningSocket>;

bool is_loopback(std::string_view host) { return is_one_of(host, "localhost 127.0.0.1 ::1"); }

// Those of the process's network namespace.
Sockets sockets_around(const Folder& process) {
  return parse_listening_sockets(process.text("net/tcp") + "\n" + process.text("net/tcp6"));
}

bool is_among(const Sockets& sockets, const ListeningSocket& socket) {
  return std::ranges::count(sockets, socket.inode, &ListeningSocket::inode) > 0;
}

// Absent where we may not see its files, as those of another user without CAP_SYS_PTRACE.
std::optional<Sockets> sockets_held_by(const Folder& process, Sockets sockets) {
  std::set<std::string> held;
  for (const std::string& number : (process / "fd").list()) {
    std::error_code error;
    if (std::string target = std::filesystem::read_symlink(process.path("fd/" + number), error); !error) {
      held.insert(std::move(target));
    }
  }
  if (held.empty()) {
    return std::nullopt;
  }
  std::erase_if(sockets,
                [&](const ListeningSocket& one) { return !held.contains(fmt::format("socket:[{}]", one.inode)); });
  return sockets;
}

// The process itself, then its parent and so on, without the system's first process.
std::vector<uint32_t> line_of_ancestors(const Folder& root, uint32_t pid) {
  constexpr size_t kMostAncestors = 6;
  std::vector<uint32_t> line;
  while (pid > 1 && line.size() <= kMostAncestors) {
    line.push_back(pid);
    pid = read_process_stat(root / "proc" / std::to_string(pid)).value_or(ProcessStat()).parent;
  }
  return line;
}

class Finder {
 public:
  Finder(const Folder& root, bool by_command, std::span<const ServerAddress> given)
      : root_(root), by_command_(by_command), given_(given) {}

  // Of the process and its ancestors, the nearest that is a server with an address; else the nearest without one.
  std::optional<FoundServer> server_above(uint32_t gpu_pid) {
    std::optional<FoundServer> silent;
    for (const uint32_t pid : line_of_ancestors(root_, gpu_pid)) {
      const auto [known, is_new] = examined_.try_emplace(pid);
      if (is_new) {
        known->second = examine(pid);
      }
      const std::optional<FoundServer>& server = known->second;
      if (server && server->address) {
        return server;
      }
      if (!silent) {
        silent = server;
      }
    }
    return silent;
  }

 private:
  const Sockets& own_sockets() {
    if (!own_sockets_) {
      own_sockets_ = sockets_around(root_ / "proc/self");
    }
    return *own_sockets_;
  }

  std::optional<FoundServer> examine(uint32_t pid) {
    constexpr size_t kLongestCommand = 65536;
    const Folder process = root_ / "proc" / std::to_string(pid);
    FoundServer server{pid};
    server.command = parse_server_command(process.start_of("cmdline", kLongestCommand));
    if (server.command) {
      locate(process, *server.command, server);
    } else if (!given_.empty()) {
      for (const ListeningSocket& socket : sockets_held_by(process, own_sockets()).value_or(Sockets())) {
        if (is_given({socket.address, socket.port})) {
          server.address = {socket.address, socket.port};
        }
      }
    }
    const bool is_wanted = (server.command && by_command_) || (server.address && is_given(*server.address));
    if (!is_wanted) {
      return std::nullopt;
    }
    return server;
  }

  [[nodiscard]] bool is_given(const ServerAddress& address) const {
    return std::ranges::any_of(given_, [&](const ServerAddress& one) { return one.is_same_as(address); });
  }

  void locate(const Folder& process, const ServerCommand& command, FoundServer& server) {
    Sockets sockets = sockets_around(process);
    bool is_only_socket = false;
    if (auto held = sockets_held_by(process, sockets)) {
      sockets = std::move(*held);
      is_only_socket = sockets.size() == 1;
    } else {
      // Then it must be its user's socket, on the port that its command names.
      const std::optional<unsigned> user = read_process_user(process);
      std::erase_if(sockets, [&](const ListeningSocket& socket) { return socket.user != user; });
    }
    if (command.is_port_certain || !is_only_socket) {
      std::erase_if(sockets, [&](const ListeningSocket& socket) { return socket.port != command.port; });
    }
    if (sockets.empty()) {
      server.problem = fmt::format(
          "it does not listen on port {}: it may be starting, or be a further node of a server. If it has another "
          "port, pass that to --server",
          command.port);
    } else if (const std::string host = host_of(process, sockets.front()); !host.empty()) {
      server.address = {host, sockets.front().port};
    } else {
      server.problem = fmt::format(
          "it listens on port {} in a network that the agent has no address for. Start it with --host 0.0.0.0, or "
          "pass its address to --server",
          sockets.front().port);
    }
  }

  // Empty if we cannot reach the socket.
  std::string host_of(const Folder& process, const ListeningSocket& socket) {
    if (is_among(own_sockets(), socket)) {
      return socket.address;
    }
    // Any user can make a network namespace and give it another machine's address. A pod's is the cluster's choice.
    const ProcessOwner owner = parse_process_cgroup(process.text("cgroup"));
    if (owner.container_id.empty() && owner.pod_uid.empty() && !is_among(sockets_around(root_ / "proc/1"), socket)) {
      return "";
    }
    std::string host = socket.address;
    if (socket.is_on_every_address) {
      host = parse_outward_address(process.text("net/fib_trie"), process.text("net/route"));
    }
    if (is_loopback_or_link_local(host)) {
      return "";
    }
    return host;
  }

  const Folder& root_;
  bool by_command_;
  std::span<const ServerAddress> given_;
  std::optional<Sockets> own_sockets_;
  std::map<uint32_t, std::optional<FoundServer>> examined_;
};

}  // namespace

bool ServerAddress::is_same_as(const ServerAddress& other) const {
  return port == other.port && (host == other.host || (is_loopback(host) && is_loopback(other.host)));
}

std::vector<FoundServer> find_servers(const Folder& root, std::span<const uint32_t> gpu_pids, bool by_command,
                                      std::span<const ServerAddress> given) {
  std::vector<FoundServer> servers;
  if (!sees_host_processes(root)) {
    return servers;
  }
  Finder finder(root, by_command, given);
  for (const uint32_t pid : gpu_pids) {
    const std::optional<FoundServer> found = finder.server_above(pid);
    if (!found) {
      continue;
    }
    // Workers that were forked have their parent's command and socket.
    auto known = std::ranges::find_if(servers, [&](const FoundServer& other) {
      return other.front_pid == found->front_pid ||
             (other.address && found->address && other.address->is_same_as(*found->address));
    });
    if (known == servers.end()) {
      known = servers.insert(known, *found);
    }
    known->gpu_pids.push_back(pid);
  }
  return servers;
}

}  // namespace gpusleuth
