#include "stacks/python_process.hpp"

#include <cerrno>

#include "base/files.hpp"
#include "stacks/interpreter.hpp"

namespace gpusleuth {
namespace {

// Two things that /proc/PID/stat tells. Both are empty if the process is gone.
struct ProcessIdentity {
  std::string start_time;  // differs for another process with the same id
  std::string addresses;   // of the code and the stack, which change with an exec
};

ProcessIdentity read_identity(unsigned pid) {
  // Counted from the state, which follows the name in brackets.
  constexpr size_t kStartTime = 19;
  constexpr size_t kFirstAddress = 23;
  constexpr size_t kAddresses = 3;
  const std::string stat = Folder(fmt::format("/proc/{}", pid)).text("stat");
  const auto fields = split_words(std::string_view(stat).substr(stat.rfind(')') + 1));
  if (fields.size() < kFirstAddress + kAddresses) {
    return {};
  }
  return {std::string(fields[kStartTime]), join(std::span(fields).subspan(kFirstAddress, kAddresses), " ")};
}

stacks::RemoteProcess reach(unsigned pid, const PythonProcess::MemoryOpener& opener) {
  if (!opener) {
    return {pid};
  }
  return {pid, opener(pid).value_or(Fd())};
}

}  // namespace

// Explains the interpreter's failures, and finds it anew after an exec.
class PythonProcess::Reader {
 public:
  Reader(const stacks::RemoteProcess& process, MemoryOpener opener, ProcessIdentity identity,
         const stacks::PythonRuntime& runtime)
      : process_(process), opener_(std::move(opener)), identity_(std::move(identity)), interpreter_(process, runtime) {}

  template <class T>
  Result<T> read(std::optional<T> (stacks::Interpreter::*method)()) {
    auto result = (interpreter_.*method)();
    if (!result) {
      const auto has_new_program = follow_exec();
      if (!has_new_program) {
        return fail(has_new_program.error());
      }
      if (*has_new_program) {
        result = (interpreter_.*method)();
      }
    }
    if (!result) {
      return fail(Error{
          fmt::format("the stacks of process {} kept changing, or its Python is not running", process_.pid), EAGAIN});
    }
    return std::move(*result);
  }

  [[nodiscard]] std::string version() const { return interpreter_.layout().version(); }

 private:
  // Returns whether the process now runs another Python than before.
  Result<bool> follow_exec() {
    ProcessIdentity now = read_identity(process_.pid);
    if (now.start_time != identity_.start_time) {
      return fail(Error{fmt::format("process {} has ended", process_.pid), ESRCH});
    }
    if (now.addresses == identity_.addresses) {
      return stacks::check_access(process_).map([] { return false; });
    }
    process_ = reach(process_.pid, opener_);
    return stacks::find_runtime(process_).map([&](const stacks::PythonRuntime& runtime) {
      identity_ = std::move(now);
      interpreter_ = stacks::Interpreter(process_, runtime);
      return true;
    });
  }

  stacks::RemoteProcess process_;
  MemoryOpener opener_;
  ProcessIdentity identity_;
  stacks::Interpreter interpreter_;
};

Result<PythonProcess> PythonProcess::open(unsigned pid, MemoryOpener opener) {
  // The identity is read first, so that an exec during the search is noticed later.
  ProcessIdentity identity = read_identity(pid);
  const stacks::RemoteProcess process = reach(pid, opener);
  return stacks::find_runtime(process).map([&](const stacks::PythonRuntime& runtime) {
    return PythonProcess(std::make_unique<Reader>(process, std::move(opener), std::move(identity), runtime));
  });
}

PythonProcess::PythonProcess(std::unique_ptr<Reader> reader) : reader_(std::move(reader)) {}
PythonProcess::PythonProcess(PythonProcess&& other) noexcept = default;
PythonProcess& PythonProcess::operator=(PythonProcess&& other) noexcept = default;
PythonProcess::~PythonProcess() = default;

Result<std::vector<PythonThread>> PythonProcess::read_threads() {
  return reader_->read(&stacks::Interpreter::read_threads);
}

Result<MainThreadSample> PythonProcess::read_main_thread() {
  return reader_->read(&stacks::Interpreter::read_main_thread);
}

Result<std::string> PythonProcess::read_environment() { return reader_->read(&stacks::Interpreter::read_environment); }

std::string PythonProcess::version() const { return reader_->version(); }

}  // namespace gpusleuth
