#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/files.hpp"

namespace gpusleuth {

// Replaces host names, users, process names, addresses and serial numbers in a support bundle. The same original always
// gets the same stand-in, and stand-ins keep the original's form, so that doctor can still read the text.
// First let it learn from all texts, and then redact each. It is not thread-safe.
class Redactor {
 public:
  // Learns the names that this machine has for hosts and users.
  explicit Redactor(const Folder& root);

  // These two add a name or a number that is known from elsewhere.
  void learn_host(std::string_view name);
  void learn_serial(std::string_view serial);

  // Returns the stand-in for a process's name. In a text, redact() finds such names by the words around them.
  std::string learn_process(std::string_view name);

  // Call it for every text before redacting the first: a serial number may be labelled in one text and bare in another.
  void learn_from(std::string_view text);

  std::string redact(std::string_view text);

 private:
  void learn_user(std::string_view name);
  std::string without_process_names(std::string text);
  size_t number_for(std::string_view kind, std::string_view original);
  [[nodiscard]] std::string replace_known_words(std::string_view text) const;
  std::string same_form(std::string_view original);

  std::map<std::string, std::string, std::less<>> words_;  // the stand-in of each known word, by the word in lower case
  std::map<std::string, std::map<std::string, size_t>, std::less<>> numbers_;  // by kind, and then by original
};

// The text with "***" wherever the kernel or nvidia-smi names a process in it.
std::string hide_process_names(std::string text);

}  // namespace gpusleuth
