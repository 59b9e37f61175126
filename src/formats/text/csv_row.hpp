#pragma once

// The one splitter of CSV rows. It is our own because it returns views and allocates nothing, on which the speed of
// `analyze` depends, and because it must take rows one at a time from pastes that no strict CSV reader would accept.

#include <string>
#include <string_view>
#include <vector>

namespace gpusleuth {

// Replaces `cells` by views into `line`, trimmed and without the quotes around them. Doubled quotes inside a cell stay
// doubled. The separator ' ' means two or more blanks, which is what tabs become when they are pasted.
// Returns false if a quote is not closed; the last cell then holds the rest of the line.
bool split_cells(std::string_view line, char separator, std::vector<std::string_view>& cells);

// Returns a cell's text, with doubled quotes made single, and without the apostrophe that keeps a spreadsheet from
// taking it for a formula.
std::string text_of_cell(std::string_view cell);

}  // namespace gpusleuth
