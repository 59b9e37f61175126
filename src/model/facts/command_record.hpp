#pragma once

#include <string>

namespace gpusleuth {

// A command that was run on a live node and what it printed, as a bundle keeps it.
struct CommandRecord {
  std::string name;     // can be used as a file name
  std::string command;  // as a user would type it
  std::string output;
  std::string outcome;  // "ok", or what went wrong
  bool installed = true;
  std::string peer;  // another host that took part
};

}  // namespace gpusleuth
