#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gpusleuth {

struct ListeningSocket {
  std::string address;  // at which this host reaches it: loopback for one that listens everywhere
  uint16_t port = 0;
  uint64_t inode = 0;
  unsigned user = 0;
  bool is_on_every_address = false;
};

// From /proc/net/tcp or tcp6 of this machine, or both joined. Lines of any other form are passed over.
std::vector<ListeningSocket> parse_listening_sockets(std::string_view table);

// The IPv4 address at which others reach a network namespace, from its /proc/net/fib_trie and route: of its own, the
// one that is nearest to its gateway. Empty if it has none.
std::string parse_outward_address(std::string_view trie, std::string_view routes);

// Whether it is a loopback or link-local address, which means another thing in each network namespace.
bool is_local_to_a_link(std::string_view address);

}  // namespace gpusleuth
