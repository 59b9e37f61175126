#include "fleet/streaming/frame_wire.hpp"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include <algorithm>
#include <cstring>

#include "base/prefetch.hpp"
#include "base/strings/unicode.hpp"
#include "model/findings/named_finding.hpp"

namespace gpusleuth::fleet {
namespace {

using protozero::pbf_reader;
using protozero::pbf_writer;

constexpr uint32_t kVersion = 1;
constexpr size_t kMostPoints = 4096;
constexpr size_t kMostFaults = 256;
constexpr size_t kLongestEntity = 16384;

// The Protobuf tags of a varint and of a length-delimited field. frame.proto says what each field number means.
constexpr uint32_t number(uint32_t field) { return protozero::tag_and_type(field, protozero::pbf_wire_type::varint); }

constexpr uint32_t block(uint32_t field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::length_delimited);
}

std::string_view bytes_of(pbf_reader& reader) {
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

std::string text_of(pbf_reader& reader) { return valid_utf8(bytes_of(reader)); }

void put_text(pbf_writer& writer, uint32_t field, std::string_view text) {
  if (!text.empty()) {
    writer.add_string(field, valid_utf8(text));
  }
}

void put_entity(pbf_writer& point, const Entity& entity) {
  std::string bytes;
  pbf_writer writer(bytes);
  writer.add_enum(1, static_cast<int32_t>(entity.kind));
  put_text(writer, 2, entity.name);
  put_text(writer, 3, entity.model);
  put_text(writer, 4, entity.workload);
  for (const auto& [key, text] : entity.traits) {
    pbf_writer pair(writer, 5);
    put_text(pair, 1, key);
    put_text(pair, 2, text);
  }
  point.add_message(1, bytes);
}

void put_point(pbf_writer& frame, const Point& point) {
  std::vector<uint32_t> signals;
  std::vector<double> values;
  for (const SignalInfo& about : kSignals) {
    if (point.values.has(about.signal)) {
      signals.push_back(static_cast<uint32_t>(about.number));
      values.push_back(point.values[about.signal]);
    }
  }
  pbf_writer writer(frame, 5);
  put_entity(writer, *point.entity);
  writer.add_packed_uint32(2, signals.begin(), signals.end());
  writer.add_packed_double(3, values.begin(), values.end());
}

void read_trait(pbf_reader pair, Entity& entity) {
  std::array<std::string, 2> texts;
  while (pair.next()) {
    if (pair.tag_and_type() == block(1) || pair.tag_and_type() == block(2)) {
      std::string& text = texts.at(pair.tag() - 1);
      text = text_of(pair);
    } else {
      pair.skip();
    }
  }
  entity.traits[texts[0]] = texts[1];
}

// Null for a kind that this release does not know.
EntityPointer read_entity(std::string_view bytes, const std::string& host) {
  Entity entity{.host = host};
  uint32_t kind = 0;
  for (pbf_reader reader(bytes.data(), bytes.size()); reader.next();) {
    switch (reader.tag_and_type()) {
      case number(1):
        kind = reader.get_uint32();
        break;
      case block(2):
        entity.name = text_of(reader);
        break;
      case block(3):
        entity.model = text_of(reader);
        break;
      case block(4):
        entity.workload = text_of(reader);
        break;
      case block(5):
        read_trait(reader.get_message(), entity);
        break;
      default:
        reader.skip();
    }
  }
  if (kind >= kEntityKindNames.size()) {
    return nullptr;
  }
  entity.kind = static_cast<EntityKind>(kind);
  return std::make_shared<const Entity>(std::move(entity));
}

// Absent where a signal is not known, or not of this kind of entity. The list lasts until the next call.
std::span<const std::optional<Signal>> read_signals(std::string_view bytes, EntityKind kind) {
  // Nearly all points of a kind have the same list.
  static thread_local std::array<std::pair<std::string, std::vector<std::optional<Signal>>>, kEntityKindNames.size()>
      lists;
  auto& [last_bytes, last] = lists.at(static_cast<size_t>(kind));
  if (last_bytes != bytes) {
    std::vector<std::optional<Signal>> signals;
    const char* end = bytes.data() + bytes.size();
    for (const char* next = bytes.data(); next != end;) {
      const auto signal = signal_numbered(static_cast<uint32_t>(protozero::decode_varint(&next, end)));
      if (signal && info(*signal).kind == kind) {
        signals.push_back(signal);
      } else {
        signals.emplace_back();
      }
    }
    last = std::move(signals);
    last_bytes = bytes;
  }
  return last;
}

Status read_point(pbf_reader reader, size_t place, WireFrame& frame, KnownEntities& known) {
  std::array<std::string_view, 3> parts;
  while (reader.next()) {
    if (reader.tag() <= parts.size() && reader.tag_and_type() == block(reader.tag())) {
      std::string_view& part = parts.at(reader.tag() - 1);
      part = bytes_of(reader);
    } else {
      reader.skip();
    }
  }
  auto [entity, signals, values] = parts;
  if (place >= kMostPoints || entity.size() > kLongestEntity) {
    return fail("it has more than {} points, or an entity of more than {} bytes", kMostPoints, kLongestEntity);
  }
  known.resize(std::max(known.size(), place + 1));
  if (!known[place].second || known[place].first != entity) {
    known[place] = {std::string(entity), read_entity(entity, frame.host)};
  }
  if (!known[place].second) {
    return {};
  }
  const auto listed = read_signals(signals, known[place].second->kind);
  if (values.size() != listed.size() * sizeof(double)) {
    return fail("a point has a different number of signals and values");
  }
  Point& point = frame.points.emplace_back(static_cast<double>(frame.time_ms) / 1000, known[place].second);
  for (const std::optional<Signal> signal : listed) {
    double value = 0;
    std::memcpy(&value, values.data(), sizeof value);
    values.remove_prefix(sizeof value);
    if (signal && std::isfinite(value)) {
      point.values[*signal] = value;
    }
  }
  return {};
}

// Turns protozero's exceptions into an error.
Status guarded(auto read) {
  try {
    return read();
  } catch (const protozero::exception& /*error*/) {
    return fail("it is not a gpusleuth frame, or is cut short");
  }
}

}  // namespace

std::string encode_frame(const WireFrame& frame) {
  std::string bytes;
  pbf_writer writer(bytes);
  writer.add_uint32(1, kVersion);
  put_text(writer, 2, frame.host);
  writer.add_int64(3, frame.time_ms);
  writer.add_enum(4, static_cast<int32_t>(frame.origin));
  for (const Point& point : frame.points) {
    put_point(writer, point);
  }
  for (const Finding& fault : std::span(frame.faults).first(std::min(frame.faults.size(), kMostFaults))) {
    writer.add_message(6, encode_fault(fault));
  }
  if (frame.is_judged) {
    writer.add_bool(7, true);
  }
  return bytes;
}

Status decode_head(std::string_view bytes, WireFrame& frame) {
  constexpr int64_t kYear5000 = 100'000'000'000'000;
  constexpr size_t kLongestHost = 255;
  prefetch(bytes.data(), bytes.size());
  frame.host.clear();
  frame.time_ms = 0;
  return guarded([&]() -> Status {
    uint32_t version = 0;
    uint32_t origin = 0;
    for (pbf_reader reader(bytes.data(), bytes.size()); reader.next();) {
      switch (reader.tag_and_type()) {
        case number(1):
          version = reader.get_uint32();
          break;
        case block(2):
          frame.host = text_of(reader);
          break;
        case number(3):
          frame.time_ms = reader.get_int64();
          break;
        case number(4):
          origin = reader.get_uint32();
          break;
        default:
          reader.skip();
      }
    }
    if (version != kVersion) {
      return fail("the frame has version {}, and this release reads version {}", version, kVersion);
    }
    if (frame.host.empty() || frame.host.size() > kLongestHost || frame.time_ms <= 0 || frame.time_ms > kYear5000) {
      return fail("the frame needs a host's name of up to {} bytes, and a time from 1970 on", kLongestHost);
    }
    if (origin < Origin::kKindNames.size()) {
      frame.origin = static_cast<Origin::Kind>(origin);
    } else {
      frame.origin = Origin::Kind::simulated;
    }
    return {};
  });
}

Status decode_body(std::string_view bytes, WireFrame& frame, KnownEntities& known) {
  for (const auto& [entity_bytes, entity] : known) {
    prefetch(entity_bytes.data(), entity_bytes.size());
    if (entity) {
      prefetch(entity.get(), sizeof *entity);
    }
  }
  frame.points.clear();
  frame.faults.clear();
  frame.is_judged = false;
  return guarded([&] {
    Status status;
    size_t place = 0;
    for (pbf_reader reader(bytes.data(), bytes.size()); status && reader.next();) {
      if (reader.tag_and_type() == block(5)) {
        status = read_point(reader.get_message(), place++, frame, known);
      } else if (reader.tag_and_type() == number(7)) {
        frame.is_judged = reader.get_uint64() != 0;
      } else if (reader.tag_and_type() != block(6) || frame.faults.size() >= kMostFaults) {
        reader.skip();
      } else if (auto fault = decode_fault(bytes_of(reader), frame.host)) {
        frame.faults.push_back(std::move(*fault));
      }
    }
    return status;
  });
}

std::string encode_fault(const Finding& fault) {
  std::string bytes;
  pbf_writer writer(bytes);
  put_text(writer, 1, info(fault.id).name);
  writer.add_uint32(2, static_cast<uint32_t>(fault.severity));
  for (const auto& [field, value] : {std::pair(3U, fault.code), {7U, fault.subject.gpu}}) {
    if (value) {
      writer.add_uint32(field, *value);
    }
  }
  put_text(writer, 4, fault.subject.kind);
  put_text(writer, 5, fault.subject.name);
  if (fault.subject.pci) {
    put_text(writer, 6, fault.subject.pci->kernel_form());
  }
  put_text(writer, 8, fault.summary);
  put_text(writer, 9, fault.action);
  put_text(writer, 10, name_of(fault.remedy));
  if (!fault.evidence.empty()) {
    put_text(writer, 11, fault.evidence.front().text);
  }
  put_text(writer, 12, key_on_host(fault));
  put_text(writer, 13,
           std::string_view(fault.caused_by)
               .substr(std::min(fault.key.size() - key_on_host(fault).size(), fault.caused_by.size())));
  for (size_t at = 1; at < fault.evidence.size(); ++at) {
    put_text(writer, 14, fault.evidence[at].text);
  }
  return bytes;
}

std::optional<Finding> decode_fault(std::string_view bytes, const std::string& host) {
  constexpr size_t kMostEvidence = 8;
  std::vector<Evidence> more_evidence;
  std::array<std::string, 14> texts;  // this and the next are indexed by the field numbers of Fault in frame.proto
  std::array<std::optional<unsigned>, texts.size()> numbers;
  for (pbf_reader reader(bytes.data(), bytes.size()); reader.next();) {
    const uint32_t field = reader.tag();
    if (reader.tag_and_type() == block(14) && more_evidence.size() < kMostEvidence) {
      more_evidence.push_back({"the agent", 0, text_of(reader)});
    } else if (field < texts.size() && reader.tag_and_type() == block(field)) {
      texts.at(field) = text_of(reader);
    } else if (field < texts.size() && reader.tag_and_type() == number(field)) {
      numbers.at(field) = reader.get_uint32();
    } else {
      reader.skip();
    }
  }
  if (texts[1].empty()) {
    return std::nullopt;
  }
  const Severity severity = numbers[2] >= 2U ? Severity::critical : Severity::warning;
  Finding fault =
      finding_named(texts[1], severity, host,
                    {subject_kind(texts[4]), PciAddress::parse(texts[6]), "", texts[5], numbers[7]}, numbers[3]);
  if (!texts[8].empty()) {
    fault.summary = texts[8];
  }
  fault.advise(find_remedy(texts[10]).value_or(fault.remedy), texts[9].empty() ? fault.action : texts[9]);
  fault.evidence = {{"the agent", 0, texts[11]}};
  std::ranges::move(more_evidence, std::back_inserter(fault.evidence));
  if (const size_t mark = texts[12].find('#'); mark != std::string::npos) {
    fault.variant = texts[12].substr(mark + 1);
  }
  if (!texts[12].empty()) {
    fault.key = host + "/" + texts[12];
  }
  if (!texts[13].empty()) {
    fault.caused_by = host + "/" + texts[13];
  }
  return fault;
}

}  // namespace gpusleuth::fleet
