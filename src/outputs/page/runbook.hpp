#pragma once

#include <string>

namespace gpusleuth {

// The runbook of docs/alerts.md as a page. Each alert's entry has its name in lower case as an anchor.
std::string runbook_as_html();

}  // namespace gpusleuth
