#pragma once

#include <string_view>

#include "model/jobs/server_log.hpp"

namespace gpusleuth {

// Updates the settings that the text names, and keeps nothing else of it. The text can be a command line with blanks
// between its words, the line in which a server logs its arguments, or a series that has them as labels.
void read_server_settings(std::string_view text, ServerSettings& settings);

// What a process's command line says, if it starts a server that listens for requests.
struct ServerCommand {
  ServerKind kind{};
  uint16_t port = 0;
  bool is_port_certain = true;  // else a configuration file may name another
  bool uses_tls = false;
  ServerSettings settings;
};

// `arguments` is the content of /proc/PID/cmdline. The result is absent for any other program, such as one that uses
// vLLM as a library.
std::optional<ServerCommand> parse_server_command(std::string_view arguments);

}  // namespace gpusleuth
