#pragma once

// Runs the Diagnoser on an Intake. doctor, analyze, compare and the paste box all get their reports this way.

#include "diagnosis/diagnoser.hpp"
#include "intake/intake.hpp"

namespace gpusleuth {

struct DiagnosisOptions {
  std::string source;  // the name that a finding's evidence gives for the readings
  Prices prices;
  std::vector<doctor::IgnoreRule> ignored;
  bool with_charts = false;                   // also collect the readings for an HTML report's charts
  std::function<void(Facts&)> amend_facts{};  // may be empty; adds what the user has said of each host
};

// Plays the intake's readings, finishes the intake and judges everything in it. Call it once for an intake; the
// readings can still be played again afterwards. It fails if an input is beyond a limit.
Result<Analysis> diagnose_inputs(Intake& intake, const DiagnosisOptions& options);

// If the facts name exactly one host, makes that the host of the logs that name none. Call it before playing them.
void share_host_name(Intake& intake);

// Renames each host's facts to match its readings, where one of the two has no name or lacks the domain.
void match_hosts(std::vector<Facts>& hosts, const std::set<std::string>& hosts_with_readings);

// Whether any input is in a format that we know.
bool is_understood(std::span<const Input> inputs);

}  // namespace gpusleuth
