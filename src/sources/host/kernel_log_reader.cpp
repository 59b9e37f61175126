#include "sources/host/kernel_log_reader.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "formats/system/kernel_log.hpp"
#include "sources/node/node_facts.hpp"

namespace gpusleuth {
namespace {

// /dev/kmsg gives one record a read, and refuses a buffer that is too small for it.
constexpr size_t kLongestRecord = 8192;
// A storm is read over several calls, so that the source keeps reporting.
constexpr int kMostReads = 50000;

}  // namespace

Status KernelLogReader::open_log() {
  const std::string path = root_.path("dev/kmsg");
  log_ = Fd(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!log_) {
    Error error = fail_system(path, errno).value();
    if (error.code == EPERM || error.code == EACCES) {
      error.message +=
          "; without CAP_SYSLOG or root, Xids are read only from NVML, and SXid, AER and amdgpu events are missed";
    }
    // Every Linux has it, so on a live machine its absence is a container's doing.
    if (error.code == ENOENT && root_.path() == "/") {
      return fail("{}; give the container this device, or SXid, AER and amdgpu events are missed", error.message);
    }
    return fail(error);
  }
  boot_time_ = boot_time(root_);
  return {};
}

Status KernelLogReader::read(Poll& poll) {
  if (!log_) {
    if (Status opened = open_log(); !opened) {
      return opened;
    }
  }
  std::array<char, kLongestRecord> buffer;
  for (int reads = 0; reads < kMostReads; ++reads) {
    const ssize_t size = ::read(log_.get(), buffer.data(), buffer.size());
    if (size == 0 || (size < 0 && errno == EAGAIN)) {
      caught_up_ = true;
      break;
    }
    // EPIPE says that the kernel has overwritten messages; the next read resumes at the oldest one left.
    if (size < 0 && errno != EPIPE && errno != EINTR) {
      return fail_system(root_.path("dev/kmsg"), errno);
    }
    partial_.append(buffer.data(), static_cast<size_t>(std::max<ssize_t>(size, 0)));
    std::vector<std::string_view> lines = split(partial_, '\n');
    const std::string rest(lines.back().substr(0, kLongestRecord));
    lines.pop_back();
    for (const std::string_view line : lines) {
      parse_line(line, poll.events);
    }
    partial_ = rest;
  }
  add(poll.samples, Metric::kernel_log_lost, lost_messages_);
  return {};
}

void KernelLogReader::parse_line(std::string_view line, std::vector<Event>& events) {
  // A plain file may hold bare messages in place of /dev/kmsg's records.
  std::string_view message = line;
  std::optional<double> uptime;
  if (const auto record = parse_kmsg_record(line)) {
    message = record->message;
    uptime = record->uptime;
    const auto previous = std::exchange(last_sequence_, record->sequence);
    if (previous && record->sequence > *previous) {
      lost_messages_ += static_cast<double>(record->sequence - *previous - 1);
    }
  }
  if (auto event = messages_.parse(message)) {
    event->text = message;
    event->uptime = uptime;
    event->before_start = !caught_up_;
    event->time = unix_seconds();
    if (!caught_up_) {
      event->time = std::min(event->time, boot_time_ + uptime.value_or(0));
    }
    events.push_back(std::move(*event));
  }
}

std::optional<double> start_of_wrapped_log(const Folder& root) {
  const std::string start = root.start_of("dev/kmsg", kLongestRecord);
  const auto first = parse_kmsg_record(cut(start, "\n").first);
  if (first && first->sequence > 1) {
    return first->uptime;
  }
  return std::nullopt;
}

}  // namespace gpusleuth
