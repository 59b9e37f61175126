#include "agent/jobs/timeline_folder.hpp"

#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "analysis/hangs/ranks.hpp"
#include "base/files.hpp"

asm(".pushsection .rodata\n"
    "gpusleuth_sitecustomize:\n"
    ".incbin \"" GPUSLEUTH_HOOK
    "/sitecustomize.py\"\n"
    ".byte 0\n"
    "gpusleuth_capture:\n"
    ".incbin \"" GPUSLEUTH_HOOK
    "/capture.py\"\n"
    ".byte 0\n"
    ".popsection");
// NOLINTBEGIN(modernize-avoid-c-arrays)
extern "C" __attribute__((visibility("hidden"))) const char gpusleuth_sitecustomize[];
extern "C" __attribute__((visibility("hidden"))) const char gpusleuth_capture[];
// NOLINTEND(modernize-avoid-c-arrays)

namespace gpusleuth {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "gpusleuth-timeline-";

// A hard bound on the events, for a job that is far busier than it was in the first short trace.
constexpr std::string_view kKinetoSettings = "ACTIVITIES_MAX_GPU_BUFFER_SIZE_MB=24\n";

std::string folder_on_path_of(const Folder& process) {
  const std::string environment = process.read("environ").value_or("");
  for (const std::string_view entry : split(analysis::find_variable(environment, "PYTHONPATH"), ':')) {
    if (fs::path(entry).filename().native().starts_with(kPrefix)) {
      return (process / "root").path(entry);
    }
  }
  return "";
}

}  // namespace

Result<std::string> install_timeline_hook() {
  std::error_code error;
  std::string path = fs::absolute(fs::temp_directory_path(error) / fmt::format("{}XXXXXX", kPrefix), error);
  if (!error && mkdtemp(path.data()) == nullptr) {
    error.assign(errno, std::generic_category());
  }
  if (error) {
    return fail_system("cannot make a folder under TMPDIR", error.value());
  }
  const Folder folder(path);
  const Status written = write_file(folder.path("sitecustomize.py"), gpusleuth_sitecustomize)
                             .and_then([&] { return write_file(folder.path("capture.py"), gpusleuth_capture); })
                             .and_then([&] { return write_file(folder.path("kineto.conf"), kKinetoSettings); });
  if (!written) {
    remove_timeline_folder(path);
    return fail(written.error());
  }
  std::string python_path = path;
  if (const char* others = std::getenv("PYTHONPATH"); others != nullptr && *others != '\0') {
    python_path += fmt::format(":{}", others);
  }
  setenv("PYTHONPATH", python_path.c_str(), 1);
  return path;
}

void remove_timeline_folder(const std::string& path) {
  if (std::error_code ignored; !path.empty()) {
    fs::remove_all(path, ignored);
  }
}

std::string find_timeline_folder(unsigned pid) {
  const Folder processes("/proc");
  std::string folder = folder_on_path_of(processes / std::to_string(pid));
  const std::string children = processes.text(fmt::format("{0}/task/{0}/children", pid));
  for (const std::string_view child : split_words(children)) {
    if (folder.empty()) {
      folder = folder_on_path_of(processes / child);
    }
  }
  return folder;
}

}  // namespace gpusleuth
