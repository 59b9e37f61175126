#include "sources/host/ethtool.hpp"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>

#include "base/system/fd.hpp"

namespace gpusleuth {
namespace {

// Older kernels write all that the driver has, whatever room the caller states, and a driver's count changes with its
// queues. So the room is ample, and is followed by memory that cannot be written: a longer reply fails with EFAULT.
class ReplyBuffer {
 public:
  ReplyBuffer() : start_(mmap(nullptr, kRoom + kGuard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {}
  ReplyBuffer(const ReplyBuffer&) = delete;
  ReplyBuffer& operator=(const ReplyBuffer&) = delete;
  ~ReplyBuffer() {
    if (start_ != MAP_FAILED) {
      munmap(start_, kRoom + kGuard);
    }
  }

  // Sends the request, and replaces it with the head of the reply. On failure errno says why.
  template <class Head>
  bool ask(const Fd& socket, const std::string& interface, Head& head) {
    if (start_ == MAP_FAILED || mprotect(start_, kRoom, PROT_READ | PROT_WRITE) != 0) {
      return false;
    }
    std::memcpy(start_, &head, sizeof head);
    ifreq request{};
    interface.copy(request.ifr_name, IFNAMSIZ - 1);
    request.ifr_data = static_cast<char*>(start_);
    if (ioctl(socket.get(), SIOCETHTOOL, &request) != 0) {
      return false;
    }
    std::memcpy(&head, start_, sizeof head);
    return true;
  }

  [[nodiscard]] const char* at(size_t offset) const { return static_cast<const char*>(start_) + offset; }

 private:
  static constexpr size_t kRoom = size_t{2} << 20U;  // for 65,000 names
  static constexpr size_t kGuard = size_t{64} << 10U;

  void* start_;
};

}  // namespace

Status read_ethtool_statistics(const std::string& interface, const StatisticSink& sink) {
  const Fd channel(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ethtool_gstrings names_head{.cmd = ETHTOOL_GSTRINGS, .string_set = ETH_SS_STATS};
  ethtool_stats values_head{.cmd = ETHTOOL_GSTATS};
  ReplyBuffer names;
  ReplyBuffer values;
  if (!channel || !names.ask(channel, interface, names_head) || !values.ask(channel, interface, values_head)) {
    if (const int code = errno; code != EOPNOTSUPP) {
      return fail_system("cannot read the statistics of " + interface, code);
    }
    return {};
  }
  if (names_head.len != values_head.n_stats) {
    return fail("the statistics of {} changed while they were read", interface);
  }
  for (size_t at = 0; at < names_head.len; ++at) {
    const std::string_view name(names.at(sizeof names_head + (at * ETH_GSTRING_LEN)), ETH_GSTRING_LEN);
    uint64_t value = 0;
    std::memcpy(&value, values.at(sizeof values_head + (at * sizeof value)), sizeof value);
    sink(name.substr(0, name.find('\0')), value);
  }
  return {};
}

}  // namespace gpusleuth
