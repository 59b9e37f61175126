#pragma once

#include <string_view>

#include "model/jobs/server_log.hpp"

namespace gpusleuth {

// Sets those that the text names: a command line with blanks between its words, the line in which a server logs its
// arguments, or a series with them as labels. Nothing else of the text is kept.
void read_server_settings(std::string_view text, ServerSettings& settings);

// What a process's command line says, if it starts a server that listens for requests.
struct ServerCommand {
  ServerKind kind{};
  uint16_t port = 0;
  bool is_port_certain = true;  // else a configuration file may name another
  bool uses_tls = false;
  ServerSettings settings;
};

// From /proc/PID/cmdline. Absent for any other program, such as one that uses vLLM as a library.
std::optional<ServerCommand> parse_server_command(std::string_view arguments);

}  // namespace gpusleuth
