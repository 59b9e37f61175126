#include "formats/traces/torch_trace.hpp"

#include <boost/json/basic_parser_impl.hpp>

#include <algorithm>

#include "base/strings/unicode.hpp"
#include "base/text.hpp"
#include "formats/traces/torch_event.hpp"

namespace gpusleuth {
namespace {

using ErrorCode = boost::system::error_code;
using JsonText = boost::json::string_view;

// Every event starts with this key, or has it soon after its start.
constexpr std::string_view kFirstKey = R"("ph":)";

// Digits are read as they stand, since a double cannot hold the nanoseconds of the real-time clock.
std::optional<Nanoseconds> parse_microseconds(std::string_view text) {
  constexpr int64_t kMostMicroseconds = INT64_MAX / 2000;
  if (text.starts_with('-') || text.find_first_of("eE") != std::string_view::npos) {
    const double value = parse_number<double>(text).value_or(INFINITY);
    if (std::abs(value) < kMostMicroseconds) {
      return std::optional<Nanoseconds>(std::llround(value * 1000));
    }
    return std::nullopt;
  }
  const auto [whole, fraction] = cut(text, ".");
  const std::optional<int64_t> microseconds = parse_number<int64_t>(whole);
  if (!microseconds || *microseconds < 0 || *microseconds >= kMostMicroseconds ||
      !std::ranges::all_of(fraction, is_digit)) {
    return std::nullopt;
  }
  Nanoseconds time = *microseconds;
  for (size_t digit = 0; digit < 3; ++digit) {
    time *= 10;
    if (digit < fraction.size()) {
      time += fraction[digit] - '0';
    }
  }
  return time;
}

// A script that has rewritten a trace may have made 3 into 3.0.
template <class Whole>
std::optional<Whole> parse_whole(std::string_view text) {
  if (text.ends_with(".0")) {
    text.remove_suffix(2);
  }
  return parse_number<Whole>(text);
}

// Follows the document's levels for Boost's parser, which calls the on_ functions.
class TraceHandler {
 public:
  static constexpr size_t max_object_size = SIZE_MAX;
  static constexpr size_t max_array_size = SIZE_MAX;
  static constexpr size_t max_key_size = SIZE_MAX;
  static constexpr size_t max_string_size = SIZE_MAX;

  explicit TraceHandler(ProfileBuilder& builder) : builder_(builder), converter_(builder) {}

  [[nodiscard]] bool has_other_accelerator() const { return converter_.has_other_accelerator(); }

  bool on_document_begin(ErrorCode& /*error*/) {
    places_.assign(1, Place::document);
    text_.clear();
    return true;
  }
  bool on_object_begin(ErrorCode& /*error*/) { return enter(place_of_object()); }
  bool on_array_begin(ErrorCode& /*error*/) { return enter(place_of_array()); }
  bool on_object_end(size_t /*size*/, ErrorCode& /*error*/) { return leave(); }
  bool on_array_end(size_t /*size*/, ErrorCode& /*error*/) { return leave(); }
  bool on_key_part(JsonText part, size_t /*size*/, ErrorCode& /*error*/) { return add_part(part); }
  bool on_string_part(JsonText part, size_t /*size*/, ErrorCode& /*error*/) { return add_part(part); }
  bool on_number_part(JsonText part, ErrorCode& /*error*/) { return add_part(part); }
  bool on_key(JsonText last, size_t /*size*/, ErrorCode& /*error*/) {
    key_ = whole_text(last);
    text_.clear();
    return true;
  }
  bool on_string(JsonText last, size_t /*size*/, ErrorCode& /*error*/) { return add_value(last); }
  bool on_int64(int64_t /*value*/, JsonText last, ErrorCode& /*error*/) { return add_value(last); }
  bool on_uint64(uint64_t /*value*/, JsonText last, ErrorCode& /*error*/) { return add_value(last); }
  bool on_double(double /*value*/, JsonText last, ErrorCode& /*error*/) { return add_value(last); }
  static bool on_document_end(ErrorCode& /*error*/) { return true; }
  static bool on_bool(bool /*value*/, ErrorCode& /*error*/) { return true; }
  static bool on_null(ErrorCode& /*error*/) { return true; }
  static bool on_comment_part(JsonText /*part*/, ErrorCode& /*error*/) { return true; }
  static bool on_comment(JsonText /*last*/, ErrorCode& /*error*/) { return true; }

 private:
  enum class Place : uint8_t { document, root, events, event, arguments, grid, block, devices, device, job, elsewhere };

  struct Device {
    unsigned index = 0;
    std::string model;
    unsigned multiprocessors = 0;
    unsigned compute_major = 0;
  };

  [[nodiscard]] bool is_at(Place place, std::string_view key) const { return places_.back() == place && key_ == key; }

  [[nodiscard]] Place place_of_object() const {
    switch (places_.back()) {
      case Place::document:
        return Place::root;
      case Place::events:
        return Place::event;
      case Place::devices:
        return Place::device;
      default:
        if (is_at(Place::event, "args")) {
          return Place::arguments;
        }
        if (is_at(Place::root, "distributedInfo")) {
          return Place::job;
        }
        return Place::elsewhere;
    }
  }

  [[nodiscard]] Place place_of_array() const {
    if (places_.back() == Place::document || is_at(Place::root, "traceEvents")) {
      return Place::events;
    }
    if (is_at(Place::arguments, "grid")) {
      return Place::grid;
    }
    if (is_at(Place::arguments, "block")) {
      return Place::block;
    }
    if (is_at(Place::root, "deviceProperties")) {
      return Place::devices;
    }
    return Place::elsewhere;
  }

  bool enter(Place place) {
    places_.push_back(place);
    if (place == Place::event) {
      event_.clear();
    } else if (place == Place::grid || place == Place::block) {
      axis_ = 0;
    } else if (place == Place::device) {
      device_ = {};
    }
    return true;
  }

  bool leave() {
    if (places_.back() == Place::event) {
      converter_.add(event_);
    } else if (places_.back() == Place::device) {
      builder_.describe_gpu(device_.index, device_.model, device_.multiprocessors, device_.compute_major);
    }
    places_.pop_back();
    return true;
  }

  bool add_part(std::string_view part) {
    constexpr size_t kLongestText = 16384;
    text_.append(part.substr(0, kLongestText - text_.size()));
    return true;
  }

  // It lasts until text_ is cleared.
  std::string_view whole_text(std::string_view last) {
    if (text_.empty()) {
      return last;
    }
    add_part(last);
    return text_;
  }

  bool add_value(std::string_view last) {
    const std::string_view value = whole_text(last);
    if (places_.back() == Place::event) {
      add_to_event(value);
    } else if (places_.back() == Place::arguments) {
      add_argument(value);
    } else if (places_.back() == Place::grid) {
      add_dimension(value, event_.grid);
    } else if (places_.back() == Place::block) {
      add_dimension(value, event_.block);
    } else if (places_.back() == Place::device) {
      add_to_device(value);
    } else if (is_at(Place::job, "rank")) {
      builder_.profile().rank = parse_whole<unsigned>(value);
    }
    text_.clear();
    return true;
  }

  void add_to_event(std::string_view value) {
    using namespace std::string_view_literals;
    if (key_ == "ph"sv) {
      event_.phase = value;
    } else if (key_ == "cat"sv) {
      event_.category = value;
    } else if (key_ == "name"sv) {
      event_.name = value;
    } else if (key_ == "pid"sv) {
      event_.process = value;
    } else if (key_ == "tid"sv) {
      event_.thread = value;
    } else if (key_ == "ts"sv) {
      event_.start = parse_microseconds(value);
    } else if (key_ == "dur"sv) {
      event_.duration = parse_microseconds(value);
    }
  }

  void add_argument(std::string_view value) {
    using namespace std::string_view_literals;
    if (key_ == "correlation"sv) {
      event_.correlation = static_cast<uint32_t>(parse_whole<uint64_t>(value).value_or(0));
    } else if (key_ == "device"sv) {
      event_.device = parse_whole<unsigned>(value);
    } else if (key_ == "Call stack"sv) {
      event_.call_stack = value;
    }
  }

  void add_dimension(std::string_view value, Dimensions& sizes) {
    if (axis_ < sizes.size()) {
      sizes.at(axis_++) = parse_whole<unsigned>(value).value_or(0);
    }
  }

  void add_to_device(std::string_view value) {
    const unsigned number = parse_whole<unsigned>(value).value_or(0);
    if (key_ == "id") {
      device_.index = number;
    } else if (key_ == "name") {
      device_.model = value;
    } else if (key_ == "numSms") {
      device_.multiprocessors = number;
    } else if (key_ == "computeMajor") {
      device_.compute_major = number;
    }
  }

  ProfileBuilder& builder_;
  TorchEventConverter converter_;
  std::vector<Place> places_;
  std::string key_;   // the latest
  std::string text_;  // the parts so far of a key or a value that comes in several
  TorchEvent event_;
  size_t axis_ = 0;  // of the grid or the block that is being read
  Device device_;
};

boost::json::parse_options lenient_options() {
  boost::json::parse_options options;
  options.max_depth = 64;
  options.allow_trailing_commas = true;
  options.allow_invalid_utf8 = true;
  return options;
}

// Turns a trace's pieces into UTF-8 without a byte order mark.
class TraceDecoder {
 public:
  // What it returns lasts until the next call, and no longer than `piece`.
  std::string_view decode(std::string_view piece) {
    if (decoder_) {
      return decoder_->decode(piece);
    }
    piece = decoder_.emplace(detect_encoding(piece)).decode(piece);
    if (piece.starts_with(kUtf8ByteOrderMark)) {
      piece.remove_prefix(kUtf8ByteOrderMark.size());
    }
    return piece;
  }

 private:
  std::optional<TextDecoder> decoder_;  // absent until the first piece
};

}  // namespace

struct TorchTraceReader::State {
  ProfileBuilder builder;
  boost::json::basic_parser<TraceHandler> parser{lenient_options(), builder};
  TraceDecoder decoder;
  bool seeks_event = false;  // since the last damage
  bool has_text_after_end = false;
  size_t damaged_places = 0;

  // Returns what is left after damage or after the document's end.
  std::string_view parse(std::string_view text) {
    ErrorCode error;
    const size_t used = parser.write_some(true, text.data(), text.size(), error);
    if (!error) {
      return text.substr(used);
    }
    ++damaged_places;
    seeks_event = true;
    return text.substr(std::clamp<size_t>(used, 1, text.size()));
  }

  // Starts a new document inside the next event. Returns the text from there on, or nothing.
  std::string_view resume(std::string_view text) {
    const size_t key = text.find(kFirstKey);
    if (key == std::string_view::npos) {
      return {};
    }
    seeks_event = false;
    parser.reset();
    parse(R"({"traceEvents":[{)");
    return text.substr(key);
  }
};

bool starts_like_torch_trace(std::string_view start) {
  TraceDecoder decoder;
  start = trim(decoder.decode(start));
  if (start.starts_with('[')) {
    return trim(start.substr(1)).starts_with('{') && contains(start, kFirstKey) && contains(start, R"("ts":)");
  }
  // The list of a large job's process groups can put the events beyond what we are shown.
  return start.starts_with('{') &&
         (contains(start, R"("traceEvents")") ||
          (contains(start, R"("schemaVersion")") && contains_any(start, R"("deviceProperties"|"distributedInfo")")));
}

TorchTraceReader::TorchTraceReader(std::string source) : state_(new State{ProfileBuilder(std::move(source))}) {}

TorchTraceReader::~TorchTraceReader() = default;

bool TorchTraceReader::feed(std::string_view piece) {
  piece = state_->decoder.decode(piece);
  while (!piece.empty() && !state_->parser.done()) {
    if (state_->seeks_event) {
      piece = state_->resume(piece);
    } else {
      piece = state_->parse(piece);
    }
  }
  state_->has_text_after_end = state_->has_text_after_end || !trim(piece).empty();
  return !state_->builder.is_full();
}

Result<ParsedProfile> TorchTraceReader::finish() && {
  ProfileBuilder& builder = state_->builder;
  const bool is_whole = state_->parser.done();
  if (builder.is_empty()) {
    if (is_whole) {
      return fail("it is a trace in Chrome's format, but has no events of the PyTorch profiler");
    }
    return fail("the trace is cut off or damaged before its first event");
  }
  if (state_->damaged_places > 0) {
    builder.note_loss(fmt::format("its JSON is damaged in {}, and the events there are left out",
                                  counted(static_cast<double>(state_->damaged_places), "place")));
  }
  if (state_->has_text_after_end) {
    builder.note_loss("more text follows the trace's end; keep each trace in a file of its own");
  }
  if (!is_whole && !builder.is_full()) {
    builder.note_loss("the trace is cut off, and only the events before that count");
  }
  ParsedProfile parsed = std::move(builder).finish();
  // Without the accelerator's events, the host's waits for it would look like the host's own work.
  if (parsed.profile.gpus.empty() && state_->parser.handler().has_other_accelerator()) {
    return fail(
        "it is a trace of an accelerator that is not a GPU, and gpusleuth cannot read that accelerator's events");
  }
  return parsed;
}

}  // namespace gpusleuth
