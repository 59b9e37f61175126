#include "sources/gpu/protocol.hpp"

#include <sys/socket.h>
#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>

#include <sstream>

namespace gpusleuth {

// cereal finds these by their argument's namespace.
// NOLINTBEGIN(misc-use-internal-linkage)
#define SERIALIZE(Type, ...)                  \
  template <class Archive>                    \
  void serialize(Archive& archive, Type& v) { \
    archive(__VA_ARGS__);                     \
  }
SERIALIZE(Error, v.message, v.code)
SERIALIZE(PciAddress, v.domain, v.bus, v.device, v.function)
SERIALIZE(Sample, v.metric, v.value, v.labels)
SERIALIZE(Event, v.kind, v.pci, v.code, v.detail, v.instance, v.origin, v.time, v.before_start)
SERIALIZE(GpuIdentity, v.vendor, v.pci, v.profiles_itself, v.reports_events, v.attributes)
SERIALIZE(GpuInstance, v.id, v.entity, v.profile, v.uuid, v.readings, v.first_slice)
SERIALIZE(GpuProcess, v.pid, v.instance, v.memory_bytes, v.utilization)
SERIALIZE(GpuData, v.readings, v.instances, v.processes, v.samples)
SERIALIZE(GpuFault, v.state, v.message)
SERIALIZE(Inventory, v.count, v.fingerprint)
SERIALIZE(Request, v.target, v.groups, v.thorough, v.events)
SERIALIZE(GroupReading, v.group, v.cpu_seconds, v.data)
SERIALIZE(Reply, v.target, v.cpu_seconds, v.identity, v.readings, v.fault, v.inventory, v.events, v.driver_error)
#undef SERIALIZE
// NOLINTEND(misc-use-internal-linkage)

namespace {

// Under the kernel's limit on a packet, and the size from which malloc maps memory. The helper caps its lists.
constexpr size_t kLargestReply = size_t{120} * 1024;
constexpr size_t kLargestRequest = 256;

template <class Message>
Status send_encoded(int socket, const Message& message) {
  std::ostringstream stream;
  cereal::BinaryOutputArchive{stream}(message);
  if (send(socket, stream.view().data(), stream.view().size(), MSG_NOSIGNAL) < 0) {
    return fail_system("sending to the other process", errno);
  }
  return {};
}

template <class Message>
Result<Message> receive_encoded(int socket, size_t largest) {
  // Not zeroed, so only the pages that a message fills take memory.
  const auto buffer = std::make_unique_for_overwrite<char[]>(largest);  // NOLINT(modernize-avoid-c-arrays)
  // NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): the agent's end of the socket does not block
  const ssize_t size = TEMP_FAILURE_RETRY(recv(socket, buffer.get(), largest, 0));
  if (size < 0) {
    return fail_system("receiving from the other process", errno);
  }
  if (size == 0) {
    return fail_system("receiving from the other process", EPIPE);
  }
  try {
    std::istringstream stream(std::string(buffer.get(), static_cast<size_t>(size)));
    Message message;
    cereal::BinaryInputArchive{stream}(message);
    return message;
  } catch (const std::exception& error) {
    return fail("malformed message: {}", error.what());
  }
}

}  // namespace

Status send_message(int socket, const Request& request) { return send_encoded(socket, request); }
Status send_message(int socket, const Reply& reply) { return send_encoded(socket, reply); }
Result<Request> receive_request(int socket) { return receive_encoded<Request>(socket, kLargestRequest); }
Result<Reply> receive_reply(int socket) { return receive_encoded<Reply>(socket, kLargestReply); }

}  // namespace gpusleuth
