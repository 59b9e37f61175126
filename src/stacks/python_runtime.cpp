#include "stacks/python_runtime.hpp"

#include <cerrno>
#include <filesystem>

#include "base/files.hpp"
#include "stacks/elf_image.hpp"

namespace gpusleuth::stacks {
namespace {

constexpr size_t kMostLibraries = 16;

// Before 3.11 no variable holds the version, so a function that came with each version tells it. The newest is first.
constexpr auto kVersionMarks = std::to_array<std::pair<std::string_view, uint64_t>>({
    {"PyIter_Send", 0x030A00F0},
    {"PyFrame_GetBack", 0x030900F0},
    {"PyConfig_Clear", 0x030800F0},
    {"PyContext_New", 0x030700F0},
});

// The images that may hold the interpreter, and the C library.
struct Images {
  std::optional<ElfImage> program;
  std::vector<ElfImage> libraries;

  // As for the loader, the program's symbols hide those of its libraries.
  [[nodiscard]] std::optional<Address> symbol(std::string_view name) const {
    std::optional<Address> address;
    if (program) {
      address = program->symbol(name);
    }
    for (auto library = libraries.begin(); !address && library != libraries.end(); ++library) {
      address = library->symbol(name);
    }
    return address;
  }
};

Images find_images(ProcessMemory& memory, std::string_view maps, std::string_view program_path) {
  Images images;
  for (std::string_view line : split(maps, '\n')) {
    // The range, the permissions, the offset in the file, the device, the inode and the path.
    std::array<std::string_view, 5> columns;
    for (std::string_view& column : columns) {
      column = consume_word(line);
    }
    const std::string_view path = trim(line);
    const std::string_view name = path.substr(path.rfind('/') + 1);
    const auto start = parse_number<Address>(cut(columns[0], "-").first, 16);
    if (!start || parse_number<Address>(columns[2], 16) != 0U) {
      continue;
    }
    // The program itself is among the libraries if it was started as an argument of the loader.
    const bool is_wanted = name.starts_with("libpython") || name.starts_with("python") || name.starts_with("libc.so") ||
                           name.starts_with("libc-2.");
    if (path == program_path && !images.program) {
      images.program = ElfImage::at(memory, *start);
    } else if (is_wanted && images.libraries.size() < kMostLibraries) {
      if (const auto image = ElfImage::at(memory, *start)) {
        images.libraries.push_back(*image);
      }
    }
  }
  return images;
}

std::optional<uint64_t> find_version(ProcessMemory& memory, const Images& images, Address runtime) {
  if (const auto stated = read_stated_version(memory, runtime)) {
    return stated;
  }
  if (const auto variable = images.symbol("Py_Version")) {
    return memory.get<uint64_t>(*variable);
  }
  for (const auto& [function, version] : kVersionMarks) {
    if (images.symbol(function)) {
      return version;
    }
  }
  return std::nullopt;
}

Result<PythonRuntime> search_process(const RemoteProcess& remote) {
  const unsigned pid = remote.pid;
  const Folder process(fmt::format("/proc/{}", pid));
  const auto maps = process.read("maps");
  if (!maps) {
    return fail(Error{maps.error().message, EPERM});
  }
  std::error_code ignored;
  ProcessMemory memory(remote);
  const Images images =
      find_images(memory, *maps, std::filesystem::read_symlink(process.path("exe"), ignored).native());
  auto runtime = images.symbol("_PyRuntime");
  if (!runtime && images.program) {
    // This link opens the program's file even if that has been deleted, or lies in another mount namespace.
    runtime = images.program->section(process.path("exe"), ".PyRuntime");
  }
  if (!runtime && images.symbol("Py_GetVersion")) {
    return fail(Error{fmt::format("process {} runs a Python that is too old, or is not CPython", pid), ENOTSUP});
  }
  if (!runtime) {
    return fail(Error{fmt::format("process {} does not run Python", pid), ENOEXEC});
  }
  const auto version = find_version(memory, images, *runtime);
  if (!version) {
    return fail(Error{fmt::format("process {} runs a Python before 3.13 that exports no symbols", pid), ENOTSUP});
  }
  const auto layout = read_layout(memory, *runtime, *version);
  if (!layout) {
    return fail_at(fmt::format("process {}", pid), layout.error());
  }
  return PythonRuntime{*runtime, *layout, images.symbol("environ").value_or(0)};
}

}  // namespace

Result<PythonRuntime> find_runtime(const RemoteProcess& process) {
  auto runtime = search_process(process);
  if (!runtime) {
    // A process that has ended, or that we may not read, would look like one without Python.
    if (const Status access = check_access(process); !access) {
      return fail(access.error());
    }
  }
  return runtime;
}

}  // namespace gpusleuth::stacks
