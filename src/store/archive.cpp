#include "store/archive.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <cerrno>
#include <memory>

namespace gpusleuth {
namespace {

using Handle = std::unique_ptr<archive, int (*)(archive*)>;

Failure fail_with(const Handle& handle) {
  const char* message = archive_error_string(handle.get());
  if (message == nullptr) {
    return fail("it is cut short");
  }
  return fail("{}", message);
}

la_ssize_t read_from_source(archive* handle, void* source, const void** buffer) {
  const auto piece = (*static_cast<ByteSource*>(source))();
  if (!piece) {
    archive_set_error(handle, EIO, "%s", piece.error().message.c_str());
    return -1;
  }
  *buffer = piece->data();
  return static_cast<la_ssize_t>(piece->size());
}

la_ssize_t append_to_string(archive* /*handle*/, void* out, const void* buffer, size_t size) {
  static_cast<std::string*>(out)->append(static_cast<const char*>(buffer), size);
  return static_cast<la_ssize_t>(size);
}

}  // namespace

bool is_packed(std::string_view start) {
  constexpr size_t kTarMagic = 257;
  return start.starts_with("\x1f\x8b") || (start.size() > kTarMagic && start.substr(kTarMagic).starts_with("ustar"));
}

Status unpack(const ByteSource& packed, const std::function<Status(std::string_view, const ByteSource&)>& on_file,
              bool may_be_tar) {
  const Handle handle(archive_read_new(), archive_read_free);
  archive_read_support_filter_gzip(handle.get());
  if (may_be_tar) {
    archive_read_support_format_tar(handle.get());
  }
  archive_read_support_format_raw(handle.get());
  archive_read_support_format_empty(handle.get());
  ByteSource source = packed;
  if (archive_read_open(handle.get(), &source, nullptr, read_from_source, nullptr) != ARCHIVE_OK) {
    return fail_with(handle);
  }
  // By blocks, so that the holes of a sparse file cost nothing.
  const ByteSource content = [&]() -> Result<std::string_view> {
    const void* block = nullptr;
    size_t size = 0;
    la_int64_t offset = 0;
    const int status = archive_read_data_block(handle.get(), &block, &size, &offset);
    if (status < ARCHIVE_WARN) {
      return fail_with(handle);
    }
    if (status == ARCHIVE_EOF) {
      return std::string_view();
    }
    return std::string_view(static_cast<const char*>(block), size);
  };
  archive_entry* entry = nullptr;
  for (int status = 0; (status = archive_read_next_header(handle.get(), &entry)) != ARCHIVE_EOF;) {
    if (status < ARCHIVE_WARN || status == ARCHIVE_RETRY) {
      return fail_with(handle);
    }
    const char* name = archive_entry_pathname(entry);
    if (name == nullptr || archive_format(handle.get()) == ARCHIVE_FORMAT_RAW) {
      name = "";
    }
    if (archive_entry_filetype(entry) == AE_IFREG) {
      if (Status handled = on_file(name, content); !handled) {
        return handled;
      }
    }
  }
  return {};
}

Result<std::string> pack(const std::vector<PackedFile>& files, double time) {
  std::string out;
  const Handle handle(archive_write_new(), archive_write_free);
  archive_write_add_filter_gzip(handle.get());
  archive_write_set_format_ustar(handle.get());
  archive_write_set_bytes_in_last_block(handle.get(), 1);
  if (archive_write_open(handle.get(), &out, nullptr, append_to_string, nullptr) != ARCHIVE_OK) {
    return fail_with(handle);
  }
  for (const PackedFile& file : files) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(), archive_entry_free);
    archive_entry_set_pathname(entry.get(), file.name.c_str());
    archive_entry_set_size(entry.get(), static_cast<la_int64_t>(file.content.size()));
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644U);
    archive_entry_set_mtime(entry.get(), static_cast<time_t>(time), 0);
    if (archive_write_header(handle.get(), entry.get()) != ARCHIVE_OK ||
        archive_write_data(handle.get(), file.content.data(), file.content.size()) < 0) {
      return fail_with(handle);
    }
  }
  if (archive_write_close(handle.get()) != ARCHIVE_OK) {
    return fail_with(handle);
  }
  return out;
}

}  // namespace gpusleuth
