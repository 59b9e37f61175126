#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gpusleuth {

struct ListeningSocket {
  std::string address;  // at which this host can reach it; loopback if it listens on every address
  uint16_t port = 0;
  uint64_t inode = 0;  // as in the links under /proc/PID/fd
  unsigned user = 0;   // its owner's uid
  bool is_on_every_address = false;
};

// From /proc/net/tcp or tcp6 of this machine, or both joined. Lines of any other form are passed over.
std::vector<ListeningSocket> parse_listening_sockets(std::string_view table);

// Returns the IPv4 address at which others reach a network namespace, from its /proc/net/fib_trie and /proc/net/route.
// Of the namespace's own addresses, that is the one nearest to its gateway. Empty if it has none.
std::string parse_outward_address(std::string_view trie, std::string_view routes);

// Whether it is a loopback or link-local address, which means another thing in each network namespace.
bool is_loopback_or_link_local(std::string_view address);

}  // namespace gpusleuth
