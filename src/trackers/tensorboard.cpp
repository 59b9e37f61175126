// TensorBoard's event files: TFRecord framing around the Event message of tensorboard/compat/proto/event.proto.

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <boost/crc.hpp>
#include <protozero/pbf_writer.hpp>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/files.hpp"
#include "base/strings/unicode.hpp"
#include "base/system/fd.hpp"
#include "trackers/destination.hpp"
#include "trackers/tracker.hpp"

namespace gpusleuth {
namespace {

using protozero::pbf_writer;

constexpr uint32_t kEventWallTime = 1, kEventStep = 2, kEventFileVersion = 3, kEventSummary = 5;
constexpr uint32_t kSummaryValue = 1;
constexpr uint32_t kValueTag = 1, kValueSimple = 2, kValueTensor = 8, kValueMetadata = 9;
constexpr uint32_t kMetadataPlugin = 1, kPluginName = 1;
constexpr uint32_t kTensorType = 1, kTensorStrings = 8;
constexpr int32_t kStringType = 7;

template <class Number>
std::string little_endian(Number number) {
  std::string bytes;
  for (size_t index = 0; index < sizeof number; ++index) {
    bytes += static_cast<char>(number >> (8 * index));
  }
  return bytes;
}

std::string with_checksum(const std::string& bytes) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc32c;
  crc32c.process_bytes(bytes.data(), bytes.size());
  return bytes + little_endian<uint32_t>(std::rotr<uint32_t>(crc32c.checksum(), 15) + 0xA282EAD8U);
}

// One event, which `fill` completes.
template <class Fill>
std::string record(double time, int64_t step, const Fill& fill) {
  std::string message;
  pbf_writer event(message);
  event.add_double(kEventWallTime, time);
  event.add_int64(kEventStep, step);
  fill(event);
  return with_checksum(little_endian<uint64_t>(message.size())) + with_checksum(message);
}

void add_scalar(pbf_writer& summary, const TaggedPoint& point) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  pbf_writer value(summary, kSummaryValue);
  value.add_string(kValueTag, valid_utf8(point.tag));
  value.add_float(kValueSimple, static_cast<float>(std::clamp(point.value, -kLargest, kLargest)));
}

void add_text(pbf_writer& summary, const char* tag, const std::string& markdown) {
  pbf_writer value(summary, kSummaryValue);
  value.add_string(kValueTag, tag);
  {
    pbf_writer metadata(value, kValueMetadata);
    pbf_writer(metadata, kMetadataPlugin).add_string(kPluginName, "text");
  }
  pbf_writer tensor(value, kValueTensor);
  tensor.add_enum(kTensorType, kStringType);
  tensor.add_string(kTensorStrings, markdown);
}

// A write that failed may have left half a record, past which no reader gets.
Delivery failed(std::string_view path, int code) {
  return tl::unexpected(DeliveryError{DeliveryError::Next::stop, fail_system(path, code).value().message});
}

class EventFile : public Destination {
 public:
  // TensorBoard's Python loader follows only the last file of a folder, so a file beside the job's own would freeze
  // the curves of one of the two.
  EventFile(const std::string& folder, std::string host) : host_(std::move(host)) {
    std::ranges::replace(host_, '/', '_');
    std::string name = "gpusleuth";
    if (!host_.empty()) {
      name += "-" + host_;
    }
    folder_ = Folder(folder.empty() ? "." : folder).path(name);
  }

  Delivery open() override {
    for (size_t end = 0; end != std::string::npos;) {
      end = folder_.find('/', end + 1);
      const std::string part = folder_.substr(0, end);
      if (mkdir(part.c_str(), 0777) != 0 && errno != EEXIST) {
        return failed(part, errno);
      }
    }
    const double now = unix_seconds();
    // Containers share host names and process ids.
    for (unsigned number = 0; !file_; ++number) {
      path_ = fmt::format("{}/events.out.tfevents.{:.0f}.{}.{}.{}.gpusleuth", folder_, now, host_, getpid(), number);
      const int fd = ::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
      if (fd < 0 && errno != EEXIST) {
        return failed(path_, errno);
      }
      file_ = Fd(fd);
    }
    return append(record(now, 0, [](pbf_writer& event) { event.add_string(kEventFileVersion, "brain.Event:2"); }));
  }

  Delivery write(std::span<const TaggedPoint> points) override {
    std::string records;
    while (!points.empty()) {
      const CurvePoint first = points.front();
      records += record(first.time, first.step, [&](pbf_writer& event) {
        pbf_writer summary(event, kEventSummary);
        do {
          add_scalar(summary, points.front());
          points = points.subspan(1);
        } while (!points.empty() && points.front().time == first.time && points.front().step == first.step);
      });
    }
    return append(records);
  }

  Delivery write(const Conclusion& conclusion) override {
    return append(record(conclusion.time, conclusion.step, [&](pbf_writer& event) {
      pbf_writer summary(event, kEventSummary);
      add_text(summary, "gpusleuth/verdict", conclusion.verdict);
      add_text(summary, "gpusleuth/report", conclusion.report);
    }));
  }

  Delivery end(bool /*succeeded*/) override { return {}; }

 private:
  Delivery append(std::string_view bytes) {
    while (!bytes.empty()) {
      const ssize_t count = ::write(file_.get(), bytes.data(), bytes.size());
      if (count < 0) {
        return failed(path_, errno);
      }
      bytes.remove_prefix(static_cast<size_t>(count));
    }
    return {};
  }

  std::string host_;
  std::string folder_;
  std::string path_;
  Fd file_;
};

}  // namespace

std::unique_ptr<Tracker> make_tensorboard_tracker(const std::string& folder, const std::string& host) {
  return make_tracker("TensorBoard", std::make_unique<EventFile>(folder, host), 1s);
}

}  // namespace gpusleuth
