#pragma once

#include <cerrno>
#include <optional>
#include <vector>

#include "sources/gpu/backend.hpp"

// What the agent and its helper say to each other, one message a packet. Both ends are the same binary, so
// the encoding has no version.
namespace gpusleuth {

// The hidden command under which the binary is a helper.
inline constexpr std::string_view kHelperCommand = "gpu-helper";

// Asks for some groups of one GPU, or for the driver's inventory.
struct Request {
  unsigned target = 0;        // kDriverTarget, or target_of() a GPU
  std::vector<Group> groups;  // for a GPU, most urgent first
  bool thorough = false;      // read them all, however long it takes
  bool events = false;        // for the driver: fetch its events too
};

struct GroupReading {
  Group group = Group::core;
  double cpu_seconds = 0;
  GpuData data;
};

// The answer to one Request. A GPU's reply may lack the later groups, if reading took long.
struct Reply {
  unsigned target = 0;
  double cpu_seconds = 0;  // of the whole request

  // From a GPU.
  std::optional<GpuIdentity> identity;  // when the GPU has just been opened
  std::vector<GroupReading> readings;
  std::optional<GpuFault> fault;

  // From the driver.
  Inventory inventory;
  std::vector<Event> events;
  std::optional<Error> driver_error;

  // Whether the core group gave any reading that shows the GPU to be alive.
  [[nodiscard]] bool has_sensor_readings() const {
    return !readings.empty() && readings.front().data.readings.has_sensor_readings();
  }
};

// Fails if the other process has gone.
Status send_message(int socket, const Request& request);
Status send_message(int socket, const Reply& reply);

// On a socket that does not block, the error's code is EAGAIN while there is nothing to read.
Result<Request> receive_request(int socket);
Result<Reply> receive_reply(int socket);

}  // namespace gpusleuth
