#pragma once

#include <string>

namespace gpusleuth {

struct CommandRecord {
  std::string name;     // fit for a file
  std::string command;  // as a user would type it
  std::string output;
  std::string outcome;  // "ok", or what went wrong
  bool installed = true;
  std::string peer;  // another host that took part
};

}  // namespace gpusleuth
