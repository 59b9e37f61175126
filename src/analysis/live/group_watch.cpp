#include "analysis/live/group_watch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include "model/billing/tenant_usage.hpp"

namespace gpusleuth {
namespace {

// Long enough for every GPU and every field to have been read.
constexpr Duration kAuditAfter = 45s;

Subject gpu_subject(const Gpu& gpu) {
  return {"gpu", gpu.identity.pci, gpu.identity[Attribute::uuid], gpu.identity[Attribute::model], gpu.index};
}

bool is_member(const WatchGroup& group, const Gpu& gpu) {
  return gpu.index &&
         (group.gpus.empty() || std::ranges::any_of(group.gpus, [subject = gpu_subject(gpu)](const std::string& name) {
            return subject.is_called(name);
          }));
}

std::string amount(Field field, double value) {
  const std::string_view unit = info(field).unit == "0 to 1" ? "" : info(field).unit;
  return fmt::format("{}{}{}", std::round(value * 1000) / 1000, unit.empty() ? "" : " ", unit);
}

Violation make_violation(const WatchGroup& group, const WatchGroup::Limit& limit, const Gpu& gpu, double value,
                         double since) {
  const bool is_high = value > limit.max.value_or(value);
  const double bound = is_high ? limit.max.value_or(0) : limit.min.value_or(0);
  const FindingInfo& about = info(FindingId::gpu_limit);
  const std::string_view field = info(limit.field).name;
  Finding finding{about.id,
                  group.severity,
                  gpu_subject(gpu),
                  fmt::format("{} is {} the limit of {} in watch group '{}'", field, is_high ? "above" : "below",
                              amount(limit.field, bound), group.name),
                  {{gpu.identity.vendor == Vendor::amd ? "amdgpu" : "NVML", 0,
                    fmt::format("{} = {}", field, amount(limit.field, value))}},
                  about.remedy,
                  std::string(about.action),
                  about.layer};
  finding.key = fmt::format("{}@{}#{}/{}", about.name, finding.subject.label(), group.name, field);
  finding.first = {.time = since};
  finding.workload = workload_of(gpu, std::nullopt);
  return {group.name, std::move(finding), limit.field, value, bound};
}

void audit(const WatchGroup& group, const std::set<Field>& seen, const Frame& frame,
           std::vector<std::string>& warnings) {
  for (const std::string& name : group.gpus) {
    if (std::ranges::none_of(frame.gpus, [&](const Gpu& gpu) { return gpu_subject(gpu).is_called(name); })) {
      warnings.push_back(
          fmt::format("{}: watch group '{}' names GPU {}, which is not here", group.origin, group.name, name));
    }
  }
  for (const WatchGroup::Limit& limit : group.limits) {
    if (!seen.contains(limit.field)) {
      warnings.push_back(fmt::format("{}: no GPU of watch group '{}' gives {}, so its limit is not checked",
                                     group.origin, group.name, info(limit.field).name));
    }
  }
}

}  // namespace

// A violation has not ended because its group got another field or webhook.
void GroupWatch::carry_checks(Watched& old, Watched& edited) {
  for (auto& [index, member] : old.members) {
    for (const WatchGroup::Limit& limit : edited.group.limits) {
      if (std::ranges::count(old.group.limits, limit) > 0) {
        edited.members[index].checks.insert(member.checks.extract(limit.field));
      }
    }
  }
}

void GroupWatch::set_groups(const std::vector<WatchGroup>& groups) {
  std::vector<Watched> old = std::exchange(groups_, {});
  for (const WatchGroup& group : groups) {
    const auto same = std::ranges::find_if(old, [&](Watched& watched) {
      watched.group.origin = group.origin;
      return watched.group == group;
    });
    groups_.push_back(same != old.end() ? std::exchange(*same, {}) : Watched{group});
    const auto edited = std::ranges::find_if(old, [&](const Watched& watched) {
      return watched.group.name == group.name && watched.group.gpus == group.gpus;
    });
    if (edited != old.end()) {
      carry_checks(*edited, groups_.back());
    }
  }
  for (const Watched& watched : old) {
    for (const auto& [index, member] : watched.members) {
      for (const auto& [field, check] : member.checks) {
        dropped_.insert(dropped_.end(), check.violation ? 1 : 0, check.violation.value_or(Violation()));
      }
    }
  }
}

void GroupWatch::check_limit(const WatchGroup& group, const WatchGroup::Limit& limit, const Gpu& gpu,
                             const Frame& frame, Member& member, Outcome& outcome) {
  Check& check = member.checks[limit.field];
  const auto value = member.readings.get(limit.field);
  const bool broken = value && (*value > limit.max.value_or(*value) || *value < limit.min.value_or(*value));
  // A GPU that falls silent has not got better.
  if (!value || broken == check.violation.has_value()) {
    check.turned_at.reset();
  } else {
    check.turned_at = check.turned_at.value_or(frame.tick);
  }
  if (broken && check.violation) {
    check.violation = make_violation(group, limit, gpu, *value, check.violation->finding.first->time.value_or(0));
  }
  if (!check.turned_at || frame.tick - *check.turned_at < (broken ? group.fires_after : group.clears_after)) {
    return;
  }
  const double since = frame.time - to_seconds(frame.tick - *std::exchange(check.turned_at, std::nullopt));
  Violation& change =
      outcome.changes.emplace_back(broken ? make_violation(group, limit, gpu, *value, since) : *check.violation);
  change.holds = broken;
  change.value = *value;
  change.time = frame.time;
  check.violation = broken ? std::optional(change) : std::nullopt;
}

void GroupWatch::look(Watched& watched, const Frame& frame, Outcome& outcome) {
  const WatchGroup& group = watched.group;
  for (const Gpu& gpu : frame.gpus) {
    if (!is_member(group, gpu)) {
      continue;
    }
    Member& member = watched.members[gpu.index.value_or(0)];
    // As the DCGM series show them.
    for (const FieldInfo& about : kFields) {
      const auto value = gpu.readings.get(about.field);
      member.readings.set(about.field, value && !about.is(FieldInfo::kFraction) ? std::trunc(*value) : value);
    }
    for (const WatchGroup::Limit& limit : group.limits) {
      if (member.readings.has(limit.field)) {
        watched.seen.insert(limit.field);
      }
      check_limit(group, limit, gpu, frame, member, outcome);
    }
  }
}

GroupWatch::Outcome GroupWatch::observe(const Frame& frame) {
  Outcome outcome{std::exchange(dropped_, {})};
  for (Violation& dropped : outcome.changes) {
    dropped.holds = false;
    dropped.time = frame.time;
  }
  for (Watched& watched : groups_) {
    // The first frames may come before the driver has answered.
    if (frame.tick < watched.due && !watched.seen.empty()) {
      continue;
    }
    const WatchGroup& group = watched.group;
    watched.started = watched.started.value_or(frame.tick);
    watched.due =
        *watched.started + ((((frame.tick + 1ms - *watched.started) / group.interval) + 1) * group.interval) - 1ms;
    look(watched, frame, outcome);
    for (const auto& [index, member] : watched.members) {
      std::ranges::copy_if(group.fields, std::inserter(watched.seen, watched.seen.end()),
                           [&readings = member.readings](Field field) { return readings.has(field); });
    }
    outcome.renewed_fields = outcome.renewed_fields || (!group.fields.empty() && !watched.seen.empty());
    if (frame.tick - *watched.started >= kAuditAfter && !std::exchange(watched.audited, true)) {
      audit(group, watched.seen, frame, outcome.warnings);
    }
  }
  return outcome;
}

void GroupWatch::add_samples(Frame& frame) const {
  for (const Watched& watched : groups_) {
    const WatchGroup& group = watched.group;
    for (Gpu& gpu : frame.gpus) {
      const auto found = gpu.index ? watched.members.find(*gpu.index) : watched.members.end();
      if (found == watched.members.end() || gpu.state != GpuState::up) {
        continue;
      }
      const Member& member = found->second;
      for (const Field field : group.fields) {
        add(gpu.samples, Metric::watch_value, member.readings.get(field), group.name, info(field).name);
      }
      for (const WatchGroup::Limit& limit : group.limits) {
        const std::string_view field = info(limit.field).name;
        add(gpu.samples, Metric::watch_limit, limit.min, group.name, field, "min");
        add(gpu.samples, Metric::watch_limit, limit.max, group.name, field, "max");
        if (member.readings.has(limit.field)) {
          add(gpu.samples, Metric::watch_violation, member.checks.at(limit.field).violation ? 1 : 0, group.name, field);
        }
      }
    }
  }
}

std::vector<Finding> GroupWatch::findings() const {
  std::vector<Finding> all;
  for (const Watched& watched : groups_) {
    for (const auto& [index, member] : watched.members) {
      for (const auto& [field, check] : member.checks) {
        if (check.violation) {
          all.push_back(check.violation->finding);
        }
      }
    }
  }
  return all;
}

}  // namespace gpusleuth
