#pragma once

#include <string>
#include <vector>

#include "model/reports/report.hpp"

// The wording that the text, Markdown and HTML reports share.
namespace gpusleuth {

// The sentence that follows the verdict. If there are several hosts, it names those that need attention.
std::string headline(const Report& report);

// The same, after the name of the only host or the number of hosts.
std::string headline_with_hosts(const Report& report);

// The hosts in order of urgency: critical, warning, not judged, healthy. The pointers are into `report`.
std::vector<const HostReport*> hosts_by_need(const Report& report);

// The hosts with a warning or a critical finding, gravest first: "n14, n2, n3 and 5 more". Empty if there is none.
std::string name_faulty_hosts(const Report& report);

// "GPU 3", or "n14, GPU 3" where the report has several hosts.
std::string subject_in(const Report& report, const Finding& finding);

// "GPU 3: " and the finding's summary, or the summary alone if the finding has no subject.
std::string subject_and_summary(const Report& report, const Finding& finding);

// What was checked in a layer, and in brackets what could not be.
std::string describe(const LayerResult& layer_result);

// The label before a finding's action, such as "Reset the GPU".
std::string_view to_text(Remedy remedy);

// For a finding about a job, returns "Where" with its ranks, host and line of code, and "Blame" with whether a retry
// can help. Each is left out if nothing is known about it.
std::vector<std::pair<std::string_view, std::string>> job_statements(const Finding& finding);

// Where the evidence was found, as in "paste.txt:12".
std::string place_of(const Evidence& evidence);

// "3 times, last at 2025-02-23T16:24:18Z". It is empty for something that happened once, at an unknown time.
std::string when_and_how_often(const Finding& finding);

// What could not be read of an input; empty if all could.
std::string describe_unread_part(const Input& input);

// The topology matrix as lines of text with aligned columns.
std::vector<std::string> lay_out(const Matrix& matrix);

// Groups the findings by cause. In each group the cause comes first, and then what followed from it. The pointers are
// into `report`.
std::vector<std::vector<const Finding*>> families(const Report& report);

// Makes any text safe inside a Markdown paragraph or table cell.
std::string escape_markdown(std::string_view text);

}  // namespace gpusleuth
