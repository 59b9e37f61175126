#include "formats/series/log_parser.hpp"

#include "formats/series/carried_log.hpp"
#include "formats/series/torn_times.hpp"

namespace gpusleuth::series {
namespace {

// The first to recognise a head gets the file.
std::unique_ptr<LogParser> make_parser(Head head) {
  for (const ParserMaker make : {make_table_parser, make_dcgmi_dmon_parser, make_smi_monitor_parser, make_iostat_parser,
                                 make_sar_parser, make_smi_csv_parser, make_lsblk_parser}) {
    if (auto parser = make(head)) {
      return parser;
    }
  }
  return nullptr;
}

}  // namespace

std::unique_ptr<LogParser> choose_parser(const LineSource& next_line) {
  HeadLines head;
  for (std::string_view line; next_line(line) && head.add(line);) {
  }
  std::unique_ptr<LogParser> parser;
  if (is_carried(head.lines())) {
    parser = make_carried_parser(head.lines(), next_line, make_parser);
  } else {
    parser = make_parser(head.lines());
  }
  if (!parser) {
    return nullptr;
  }
  for (std::string_view line; next_line(line) && parser->study(line);) {
  }
  return without_torn_times(std::move(parser));
}

}  // namespace gpusleuth::series
