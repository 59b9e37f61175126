#include "intake/content_kind.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include "base/text.hpp"
#include "formats/collectives/flight_dump.hpp"
#include "formats/collectives/pickle.hpp"
#include "formats/paste/reader.hpp"
#include "formats/series/carried_log.hpp"
#include "formats/series/tables/table_layout.hpp"
#include "formats/settings/settings_text.hpp"
#include "formats/traces/torch_trace.hpp"
#include "intake/line_file.hpp"
#include "model/facts/facts_json.hpp"
#include "store/archive.hpp"
#include "store/nsight_export.hpp"
#include "store/recording/recording.hpp"

namespace gpusleuth {
namespace {

// Returns the lines that may be another command's output. A table's rows are not, unless they hold one of nvidia-smi's
// errors in brackets.
std::string without_table_rows(series::Head head, series::LogParser& parser) {
  std::string others;
  std::vector<Point> points;
  bool is_in_table = false;
  for (const std::string& line : head) {
    is_in_table = is_in_table || (parser.format() == "table" && series::read_table_header(line));
    if (!is_in_table || !parser.parse_line(line, points) || contains(line, "[GPU ")) {
      others.append(line).append("\n");
    }
    points.clear();
  }
  return others;
}

// A log's parser skips whatever stands before its header, so the parsers of pasted output are asked.
bool starts_with_other_output(std::string_view start, series::LogParser& parser) {
  LineFile lines(start);
  series::HeadLines head;
  for (std::string_view line; lines.next(line) && head.add(line);) {
  }
  if (series::is_carried(head.lines())) {
    return true;
  }
  const auto parsed = paste::read_text("", without_table_rows(head.lines(), parser), 0);
  return !parsed || !parsed->input.formats.empty();
}

}  // namespace

ContentKind recognise(std::string_view start) {
  constexpr size_t kEnoughForFacts = 1024;
  if (is_packed(start)) {
    return ContentKind::packed;
  }
  if (starts_like_nsight_export(start)) {
    return ContentKind::nsight_export;
  }
  if (starts_like_nsight_report(start)) {
    return ContentKind::nsight_report;
  }
  if (starts_like_torch_trace(start)) {
    return ContentKind::torch_trace;
  }
  if (starts_like_recording(start)) {
    return ContentKind::recording;
  }
  if (starts_like_facts(trim(settings_text(start.substr(0, kEnoughForFacts))))) {
    return ContentKind::facts;
  }
  if (starts_like_flight_dump(start)) {
    return ContentKind::flight_dump;
  }
  if (starts_like_pickle(start)) {
    return ContentKind::pickle;
  }
  LineFile lines(start);
  const auto parser = series::choose_parser([&](std::string_view& line) { return lines.next(line); });
  if (!parser) {
    return ContentKind::output;
  }
  if (starts_with_other_output(start, *parser)) {
    return ContentKind::mixed;
  }
  return ContentKind::readings;
}

std::string inflate_start(std::string_view start) {
  constexpr int kGzipWindow = MAX_WBITS + 16;
  std::string inflated(kBytesToRecognise, '\0');
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(start.data()),
                  .avail_in = static_cast<uInt>(start.size()),
                  .next_out = reinterpret_cast<Bytef*>(inflated.data()),
                  .avail_out = static_cast<uInt>(inflated.size())};
  if (inflateInit2(&stream, kGzipWindow) == Z_OK) {
    inflate(&stream, Z_SYNC_FLUSH);
    inflateEnd(&stream);
  }
  inflated.resize(stream.total_out);
  return inflated;
}

}  // namespace gpusleuth
