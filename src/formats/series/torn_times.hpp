#pragma once

#include "formats/series/log_parser.hpp"

namespace gpusleuth::series {

// Wraps a parser so that it leaves out, with a note, a lone row whose time lies far from all the others. A write that
// was cut short leaves such a "torn" time, which would stretch the report's span over years.
std::unique_ptr<LogParser> without_torn_times(std::unique_ptr<LogParser> parser);

}  // namespace gpusleuth::series
