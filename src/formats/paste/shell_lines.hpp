#pragma once

// What terminals, shells, and the tools that relay a program's output add to that output.

#include <optional>
#include <string>
#include <string_view>

namespace gpusleuth::paste {

// A quick test. If it is true, plain_text() would change nothing; if it is false, plain_text() may.
bool is_plain(std::string_view text);

// Removes colours and other escape sequences, and replaces non-breaking blanks by ordinary ones. The result is a view
// into `raw`, or into `buffer` if anything had to change. `raw` must not be a view into `buffer`.
std::string_view plain_text(std::string_view raw, std::string& buffer);

inline std::string_view without_trailing_blanks(std::string_view line) {
  return line.substr(0, line.find_last_not_of("\r \t") + 1);
}

// Returns what a container printed, if the line is a record of Docker's json-file log.
std::optional<std::string> docker_log_text(std::string_view line);

// Removes Markdown's quote marks from the start of the line, however many there are.
std::string_view unquoted(std::string_view line);

// Whether the line opens or closes a code block of Markdown.
inline bool is_fence(std::string_view line) { return line.starts_with("```") || line.starts_with("~~~"); }

// A line that a tool such as pdsh, srun or kubectl has relayed, split into that tool's prefixes and the program's own
// text. All parts are views into the line, and those that it lacks are empty.
struct RelayedLine {
  std::string_view text;
  std::string_view host;  // as pdsh and clush name it
  std::string_view task;  // the task's number under srun or mpirun, or the name of a pod
  std::string_view time;  // when a container printed the line
};

// Removes quote marks, and the prefixes of pdsh, srun, mpirun and kubectl. A prefix counts as a host only if it looks
// like a host's name, or if `command` runs pdsh or clush and lists it.
RelayedLine strip_relay_prefixes(std::string_view line, std::string_view command = {});

// Removes the domain, since one tool prints it and another does not. An IP address stays whole, and "localhost" becomes
// an empty name.
std::string short_host_name(std::string_view host);

// The name that reports use in place of a host's, where tasks must be kept apart: "task 3", or the name of a pod.
std::string name_of_task(std::string_view task);

// Recognises the banner that some tools print above each host's output. dshbak and clush -b put the host, or several
// that printed the same, between two rows of hyphens. Ansible and pssh print one line, with how the command ended.
class HostBanner {
 public:
  // Call it for each line that is not blank. Returns whether the line is a banner's name or its closing row.
  bool parse_line(std::string_view line);

  // The host of the banner that the last line completed; otherwise empty.
  [[nodiscard]] std::string_view host() const {
    if (!closed_) {
      return {};
    }
    return name_;
  }

  // Whether the last line may have been a part of a banner, so that the next line must not be withheld.
  [[nodiscard]] bool is_open() const { return after_rule_ || !name_.empty(); }

 private:
  std::string name_;
  bool after_rule_ = false;  // the last line was a row of hyphens that may open a banner
  bool closed_ = false;      // the last line completed a banner
};

// Both parts are views into the line, and are empty if the prompt does not show them.
struct Prompt {
  std::string_view host;
  std::string_view command;

  // The host on which ssh or kubectl exec runs the command; otherwise empty.
  [[nodiscard]] std::string_view remote_host() const;
};

// Recognises a line that shows a command, or that otherwise separates one command's output from the next.
std::optional<Prompt> parse_prompt(std::string_view line);

}  // namespace gpusleuth::paste
