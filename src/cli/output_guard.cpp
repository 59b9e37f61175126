#include "cli/output_guard.hpp"

#include <algorithm>
#include <filesystem>

#include "base/files.hpp"
#include "base/strings/pattern.hpp"
#include "base/text.hpp"

namespace gpusleuth {
namespace {

namespace fs = std::filesystem;

// Any other flag that takes a path is taken to read it. --tensorboard only adds files with new names.
constexpr std::string_view kWritingFlags = "report export record save-baseline output folded speedscope perfetto";
constexpr auto kStandardInput = "/proc/self/fd/0";
constexpr auto kStandardOutput = "/proc/self/fd/1";
constexpr auto kStandardError = "/proc/self/fd/2";

struct NamedPath {
  fs::path path;
  std::string name;  // for a message
  bool covers_contents = false;
};

struct Paths {
  std::vector<NamedPath> inputs;
  std::vector<NamedPath> outputs;
};

// A word may be --out=FILE, or a whole line for a shell.
void add_job_paths(const std::vector<std::string>& command, Paths& paths) {
  static const Pattern part(R"([^\s=<>'";|&(),]+)");
  const auto add = [&](std::string_view path) {
    paths.inputs.push_back({path, fmt::format("{}, which the command names", path)});
  };
  for (const std::string& word : command) {
    add(word);
    add(cut(word, "=").second);
    for (const Match& match : part.find_all(word)) {
      add(match[0]);
    }
  }
  paths.inputs.push_back({kStandardOutput, "the job's standard output"});
  paths.inputs.push_back({kStandardError, "the job's standard error"});
}

void add_flag_paths(const Flag& flag, const OptionValue& value, Paths& paths) {
  const std::string name = fmt::format("{} {}", value.origin, value.text);
  if (is_one_of(flag.name, kWritingFlags)) {
    const std::string path = value.text == "-" ? kStandardOutput : value.text;
    paths.outputs.push_back({path, name});
  } else if (flag.name == "root") {
    // All of a machine's files are under it, but only these are read. On this machine they cannot be replaced.
    for (const char* folder : {"proc", "sys"}) {
      if (std::error_code error; !fs::equivalent(value.text, "/", error)) {
        paths.inputs.push_back({fs::path(value.text) / folder, name, true});
      }
    }
  } else if (flag.name == "data-dir") {
    // A report may be kept beside the state, and be written anew.
    static const Pattern of_state("^(?:history|counters|acks|tests)-");
    for (const std::string& file : Folder(value.text).list()) {
      if (of_state.find(file)) {
        paths.inputs.push_back({fs::path(value.text) / file, fmt::format("{} in {}", file, name)});
      }
    }
  } else if (flag.name == "tool") {
    for (const std::string_view tool : split(value.text, ',')) {
      paths.inputs.push_back({tool.substr(tool.find('=') + 1), name});
    }
  } else if (is_one_of(flag.value_name, "FILE DIR PROGRAM") && flag.name != "tensorboard") {
    paths.inputs.push_back({value.text, name, true});
  }
}

Paths paths_of(const Command& command, const Invocation& call) {
  Paths paths;
  if (command.takes_a_command) {
    add_job_paths(call.operands, paths);
  } else {
    for (const std::string& operand : call.operands) {
      if (command.name == "collect") {
        paths.outputs.push_back({operand, operand});
      } else {
        paths.inputs.push_back({operand, "the input " + operand, true});
      }
    }
  }
  for (const Flag& flag : command.flags) {
    if (const auto given = call.options.find(flag.name); given != call.options.end() && !given->second.text.empty()) {
      add_flag_paths(flag, given->second, paths);
    }
  }
  paths.inputs.push_back({kStandardInput, "standard input"});
  return paths;
}

// Where a file that does not exist yet would be made.
fs::path destination(fs::path path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  for (int links = 0; links < kMostLinks && fs::is_symlink(path, error); ++links) {
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return fs::weakly_canonical(fs::absolute(path, error), error);
}

// A device or a pipe is written to, and never replaced.
bool is_same_file(const fs::path& output, const fs::path& other) {
  std::error_code error;
  if (fs::exists(output, error)) {
    return fs::is_regular_file(output, error) && fs::equivalent(output, other, error);
  }
  const fs::path place = destination(output);
  return !place.empty() && place == destination(other);
}

bool is_in_folder(const fs::path& output, const fs::path& folder) {
  // Only a link can hide the file from the first test, and a huge tree is not worth searching for one.
  constexpr size_t kMostEntries = 200000;
  std::error_code error;
  if (!fs::is_regular_file(output, error) || !fs::is_directory(folder, error)) {
    return false;
  }
  for (fs::path above = destination(output); above.has_relative_path();) {
    above = above.parent_path();
    if (fs::equivalent(above, folder, error)) {
      return true;
    }
  }
  fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error);
  for (size_t seen = 0; entry != fs::end(entry) && seen < kMostEntries; ++seen, entry.increment(error)) {
    if (fs::equivalent(output, entry->path(), error)) {
      return true;
    }
  }
  return false;
}

}  // namespace

Status check_outputs(const Command& command, const Invocation& call) {
  Paths paths = paths_of(command, call);
  for (const NamedPath& output : paths.outputs) {
    for (const NamedPath& other : paths.inputs) {
      if (is_same_file(output.path, other.path)) {
        return fail("{} is the same file as {}; choose another name", output.name, other.name);
      }
      // A shell has made standard output before we start, so in a folder it is a new file like any other.
      if (other.covers_contents && output.path != kStandardOutput && is_in_folder(output.path, other.path)) {
        return fail("{} would replace a file that is read with {}; write it outside that folder", output.name,
                    other.name);
      }
    }
    paths.inputs.push_back({output.path, output.name});
  }
  return {};
}

}  // namespace gpusleuth
