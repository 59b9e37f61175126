#pragma once

#include <optional>
#include <string>
#include <string_view>

// What terminals, shells and log carriers add to a program's output.
namespace gpusleuth::paste {

// Quick, and true only where plain_text() would change nothing.
bool is_plain(std::string_view text);

// Without colours and other escape sequences, and with ordinary blanks for non-breaking ones. `buffer` holds the
// result where anything had to change.
std::string_view plain_text(std::string_view raw, std::string& buffer);

// What a container printed, if the line is a record of Docker's json-file log.
std::optional<std::string> docker_log_text(std::string_view line);

// Without Markdown's quote marks, however deep.
std::string_view unquoted(std::string_view line);

inline bool is_fence(std::string_view line) { return line.starts_with("```") || line.starts_with("~~~"); }

struct Carried {
  std::string_view text;
  std::string_view host;  // as pdsh and clush name it
  std::string_view task;  // a number of srun or mpirun, or the name of a pod
  std::string_view time;  // when a container printed it
};

// Without quote marks, and the prefixes of pdsh, srun, mpirun and kubectl. A host's name must look like one, unless
// `command` is pdsh's or clush's and lists it.
Carried unwrap_carriers(std::string_view line, std::string_view command = {});

// One tool prints a host's domain and another does not. An address keeps its dots, and localhost names nothing.
std::string short_host_name(std::string_view host);

// What stands for the host of a task, where tasks must be kept apart.
std::string name_of_task(std::string_view task);

// dshbak and clush -b print a host, or several with the same output, between two rules. Ansible and pssh give it one
// line, with how the command ended.
class HostBanner {
 public:
  // Gets every line that is not blank, and returns whether it is a banner's name or its closing rule.
  bool parse_line(std::string_view line);

  // Of the banner that the last line closed; else empty.
  [[nodiscard]] std::string_view host() const { return closed_ ? std::string_view(name_) : ""; }

 private:
  std::string name_;
  bool after_rule_ = false;
  bool closed_ = false;
};

struct Prompt {
  std::string_view host;
  std::string_view command;

  // The host that ssh or kubectl exec runs the command on; else empty.
  [[nodiscard]] std::string_view remote_host() const;
};

// A line that shows a command, or otherwise parts one command's output from the next.
std::optional<Prompt> parse_prompt(std::string_view line);

}  // namespace gpusleuth::paste
