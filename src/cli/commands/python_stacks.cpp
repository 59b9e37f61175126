// An internal command for the tests and the benchmark of the stack reader. It prints one JSON object: the version, how
// often each different sample was seen, how often each error, and the CPU time that the samples took.

#include "cli/commands/python_stacks.hpp"

#include <nlohmann/json.hpp>

#include <cerrno>
#include <ctime>
#include <thread>

#include "analysis/hangs/ranks.hpp"
#include "base/files.hpp"
#include "cli/flags/option_reader.hpp"
#include "formats/settings/option_values.hpp"
#include "stacks/python_process.hpp"

namespace gpusleuth {
namespace {

using SortedJson = nlohmann::json;
using ThreadStacks = std::vector<PythonThread>;

constexpr std::array kPythonStacksFlags{Flag{"pid", "", "", "PID", "The process to read"},
                                        Flag{"samples", "", "", "COUNT", "How many samples to take; 1 by default"},
                                        Flag{"rate", "", "", "COUNT", "Samples a second; without a pause by default"},
                                        Flag{"main", "", "", "", "Read only the main thread"},
                                        Flag{"variable", "", "", "NAME", "Also give this variable of its environment"}};

// How many samples of the main thread showed each state.
using States = std::map<std::string, unsigned>;

Result<ThreadStacks> read_sample(PythonProcess& process, bool only_main, States& states) {
  if (!only_main) {
    return process.read_threads();
  }
  return process.read_main_thread().map([&](MainThreadSample main) {
    states["holds_gil"] += static_cast<unsigned>(main.holds_gil);
    states["is_collecting"] += static_cast<unsigned>(main.is_collecting);
    ThreadStacks sample;
    sample.push_back({.is_main = true, .frames = std::move(main.frames)});
    return sample;
  });
}

SortedJson to_json(const ThreadStacks& sample) {
  SortedJson threads = SortedJson::array();
  for (const PythonThread& thread : sample) {
    SortedJson frames = SortedJson::array();
    for (const CodeLocation& frame : thread.frames) {
      frames.push_back({frame.file, frame.line, frame.function});
    }
    threads.push_back({{"native_id", thread.native_id}, {"is_main", thread.is_main}, {"frames", std::move(frames)}});
  }
  return threads;
}

size_t hash_of(const ThreadStacks& sample) {
  size_t hash = 0;
  const auto mix = [&](size_t value) { hash = (hash ^ value) * 0x100000001B3U; };
  for (const PythonThread& thread : sample) {
    mix(thread.native_id + size_t{1});
    for (const CodeLocation& frame : thread.frames) {
      mix(std::hash<std::string>()(frame.file));
      mix(std::hash<std::string>()(frame.function));
      mix(frame.line);
    }
  }
  return hash;
}

std::string error_name(const Error& error) {
  const std::map<int, std::string> names{
      {EPERM, "EPERM"}, {ENOEXEC, "ENOEXEC"}, {ENOTSUP, "ENOTSUP"}, {ESRCH, "ESRCH"}, {EAGAIN, "EAGAIN"}};
  const auto name = names.find(error.code);
  if (name == names.end()) {
    return error.message;
  }
  return name->second;
}

Status python_stacks(const Options& options) {
  unsigned pid = 0;
  unsigned count = 1;
  unsigned rate = 0;
  OptionReader reader(options);
  reader.read("pid", pid, parse_count);
  reader.read("samples", count, parse_count);
  reader.read("rate", rate, parse_count);
  if (!reader.status()) {
    return reader.status();
  }
  auto process = PythonProcess::open(pid);
  if (!process) {
    const Error& error = process.error();
    if (error.code == EPERM) {
      return fail("{}: {}. {}", error_name(error), error.message, how_to_allow_reading());
    }
    return fail("{}: {}.", error_name(error), error.message);
  }
  const bool only_main = options.contains("main");
  std::map<size_t, std::pair<ThreadStacks, unsigned>> seen;
  std::map<std::string, unsigned> errors;
  States states;
  const std::clock_t cpu_at_start = std::clock();
  for (unsigned index = 0; index < count; ++index) {
    if (index > 0 && rate > 0) {
      std::this_thread::sleep_for(std::chrono::duration<double>(1.0 / rate));
    }
    if (auto sample = read_sample(*process, only_main, states)) {
      const size_t hash = hash_of(*sample);
      ++seen.try_emplace(hash, std::move(*sample), 0).first->second.second;
    } else {
      ++errors[error_name(sample.error())];
    }
  }
  SortedJson result{{"version", process->version()},
                    {"cpu_seconds", static_cast<double>(std::clock() - cpu_at_start) / CLOCKS_PER_SEC},
                    {"errors", errors},
                    {"states", states},
                    {"samples", SortedJson::array()}};
  if (const std::string name = option_text(options, "variable"); !name.empty()) {
    result["variable"] = analysis::find_variable(process->read_environment().value_or(""), name);
  }
  for (const auto& [hash, entry] : seen) {
    result["samples"].push_back({{"count", entry.second}, {"threads", to_json(entry.first)}});
  }
  return write_standard_output(result.dump() + "\n");
}

}  // namespace

Command python_stacks_command() { return {"python-stacks", "", "", kPythonStacksFlags, with_options<python_stacks>}; }

}  // namespace gpusleuth
