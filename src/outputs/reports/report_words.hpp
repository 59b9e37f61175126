#pragma once

#include <string>
#include <vector>

#include "model/reports/report.hpp"

// What the reports for people word alike.
namespace gpusleuth {

// What follows the verdict. Where there are several hosts, it names those that need attention.
std::string headline(const Report& report);

// The same, after the name of the only host or the number of hosts.
std::string headline_with_hosts(const Report& report);

// Critical ones first, then those with a warning, then those not judged. Equals keep the report's order.
std::vector<const HostReport*> hosts_by_need(const Report& report);

// The hosts with a warning or a critical finding, gravest first: "n14, n2, n3 and 5 more". Empty if there is none.
std::string name_faulty_hosts(const Report& report);

// "GPU 3", or "n14, GPU 3" where the report has several hosts.
std::string subject_in(const Report& report, const Finding& finding);

// What was checked, and what could not be.
std::string describe(const Rung& rung);

std::string_view in_words(Remedy remedy);

// "paste.txt:12".
// For a finding about a job: "Where" with its ranks, host and line of code, and "Blame" with whether a retry can help.
// Each is left out if nothing is known of it.
std::vector<std::pair<std::string_view, std::string>> job_statements(const Finding& finding);

std::string place_of(const Evidence& evidence);

// "3 times, 2025-02-23T16:24:18Z to ..."; empty for one that happened once at no known time.
std::string when_and_how_often(const Finding& finding);

// What could not be read of an input; empty if all could.
std::string shortfall_of(const Input& input);

// Lines of equal-width columns.
std::vector<std::string> lay_out(const Matrix& matrix);

// The cause first, then what followed from it.
std::vector<std::vector<const Finding*>> families(const Report& report);

std::string escape_markdown(std::string_view text);

}  // namespace gpusleuth
