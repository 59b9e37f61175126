// Rules about the error counters of PCIe links, NVLinks, xGMI links and RDMA ports.

#include <algorithm>

#include "base/strings/timestamp.hpp"
#include "base/text.hpp"
#include "doctor/host_check.hpp"

namespace gpusleuth::doctor {
namespace {

using CountKind = ErrorCount::Kind;

struct Limit {
  CountKind kind;
  Id id;
  double per_minute;  // the growth that is tolerated; 0 if any growth is too much
  double total;       // the limit for a single saved reading, which cannot show growth
};

// PCIe's permitted error rate of 1e-12 replays 31 packets a minute on Gen5 x16, and InfiniBand's allows 120 symbol
// errors an hour. The others are our judgement.
constexpr auto kLimits = std::to_array<Limit>({
    {CountKind::pcie_replay, Id::pcie_replays, 62, 10000},
    {CountKind::aer_corrected, Id::pcie_aer_errors, 62, 10000},
    {CountKind::aer_uncorrected, Id::pcie_aer_errors, 0, 1},
    {CountKind::link_corrected, Id::p2p_link_errors, 60, 1000},
    {CountKind::link_recovery, Id::p2p_link_errors, 0, 1},
    {CountKind::port_corrected, Id::rdma_link_errors, 2, 1000},
    {CountKind::port_flap, Id::rdma_link_errors, 0, 10},
});

// Whether it was read more than once, so that its growth is known.
bool was_followed(const HostCheck& node, const ErrorCount& count) { return node.is_live() || count.seconds; }

bool is_too_many(const ErrorCount& count, const Limit& limit, bool followed) {
  if (!followed) {
    return count.total >= limit.total;
  }
  // A burst during a short check must not be taken for a high rate.
  const double minutes = std::max(count.seconds.value_or(0) / 60, 1.0);
  return count.growth > limit.per_minute * minutes;
}

std::string describe_count(const ErrorCount& count, bool followed) {
  if (count.growth > 0 && count.seconds) {
    return fmt::format("{} grew by {:.0f} in {}", count.name, count.growth.value_or(0), rough_duration(*count.seconds));
  }
  if (count.last_grew) {
    return fmt::format("{} last grew at {}", count.name, rfc3339(*count.last_grew));
  }
  if (followed) {
    return fmt::format("{}: {:.0f}, not growing", count.name, count.total);
  }
  return fmt::format("{}: {:.0f}", count.name, count.total);
}

// Whether a count that is no alarm is still worth a mention.
bool is_notable_count(const ErrorCount& count, const Limit& limit, bool followed) {
  const double least = followed ? limit.total : limit.total / 10;
  return count.total > 0 && (count.total >= least || count.last_grew);
}

}  // namespace

void judge_counters(HostCheck& node, const std::vector<ErrorCount>& counts, const Subject& subject) {
  constexpr size_t kMostNamed = 3;
  for (const Id id : {Id::pcie_replays, Id::pcie_aer_errors, Id::p2p_link_errors, Id::rdma_link_errors}) {
    std::vector<std::string> worrying;
    std::vector<Evidence> evidence;
    double total = 0;
    const ErrorCount* notable = nullptr;
    for (const ErrorCount& count : counts) {
      const Limit& limit = *std::ranges::find(kLimits, count.kind, &Limit::kind);
      if (limit.id != id) {
        continue;
      }
      const bool followed = was_followed(node, count);
      if (is_too_many(count, limit, followed)) {
        worrying.push_back(describe_count(count, followed));
        evidence.push_back(count.from);
        total += count.total;
      } else if (is_notable_count(count, limit, followed) && (notable == nullptr || count.total > notable->total)) {
        notable = &count;
      }
    }
    if (!worrying.empty()) {
      worrying.resize(std::min(worrying.size(), kMostNamed));
      Finding& finding = node.report(id, warning, subject, join(worrying, "; "), std::move(evidence));
      finding.count = total;
      finding.past = true;
    } else if (notable != nullptr) {
      node.report_info(id, subject, describe_count(*notable, was_followed(node, *notable)), {notable->from},
                       "Read this counter again under load. The link is faulty only if the count keeps growing.")
          .remedy = Remedy::watch;
    }
  }
}

}  // namespace gpusleuth::doctor
