#include "analysis/live/group_watch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include "model/billing/tenant_usage.hpp"
#include "model/readings/gpu_readings.hpp"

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
  std::string_view unit = info(field).unit;
  if (unit == "0 to 1") {
    unit = {};
  }
  return format_with_unit(std::round(value * 1000) / 1000, unit);
}

Violation make_violation(const WatchGroup& group, const WatchGroup::Limit& limit, const Gpu& gpu, double value,
                         double since) {
  std::string_view side = "below";
  double bound = limit.min.value_or(0);
  if (limit.max && value > *limit.max) {
    side = "above";
    bound = *limit.max;
  }
  const FindingInfo& about = info(FindingId::gpu_limit);
  const std::string_view field = info(limit.field).name;
  Finding finding{
      about.id,
      group.severity,
      gpu_subject(gpu),
      fmt::format("{} is {} the limit of {} in watch group '{}'", field, side, amount(limit.field, bound), group.name),
      {{evidence_source_of(gpu), 0, fmt::format("{} = {}", field, amount(limit.field, value))}},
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
    if (same != old.end()) {
      groups_.push_back(std::exchange(*same, {}));
    } else {
      groups_.push_back({group});
    }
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
        if (check.violation) {
          dropped_.push_back(*check.violation);
        }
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
  const Duration delay = broken ? group.fires_after : group.clears_after;
  if (!check.turned_at || frame.tick - *check.turned_at < delay) {
    return;
  }
  const double since = frame.time - to_seconds(frame.tick - *std::exchange(check.turned_at, std::nullopt));
  if (broken) {
    check.violation = make_violation(group, limit, gpu, *value, since);
  }
  if (check.violation) {
    check.violation->holds = broken;
    check.violation->value = *value;
    check.violation->time = frame.time;
    outcome.changes.push_back(*check.violation);
  }
  if (!broken) {
    check.violation.reset();
  }
}

void GroupWatch::check_group(Watched& watched, const Frame& frame, Outcome& outcome) {
  const WatchGroup& group = watched.group;
  for (const Gpu& gpu : frame.gpus) {
    if (!is_member(group, gpu)) {
      continue;
    }
    Member& member = watched.members[gpu.index.value_or(0)];
    // Cut the readings to whole numbers where the DCGM series do, so that a limit sees what the user sees.
    for (const FieldInfo& about : kFields) {
      auto value = gpu.readings.get(about.field);
      if (value && !about.is(FieldInfo::kFraction)) {
        value = std::trunc(*value);
      }
      member.readings.set(about.field, value);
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
    // The next whole multiple of the interval since the start. The millisecond allows for a tick that comes early.
    watched.due =
        *watched.started + ((((frame.tick + 1ms - *watched.started) / group.interval) + 1) * group.interval) - 1ms;
    check_group(watched, frame, outcome);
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
      if (!gpu.index || gpu.state != GpuState::up || !watched.members.contains(*gpu.index)) {
        continue;
      }
      const Member& member = watched.members.at(*gpu.index);
      for (const Field field : group.fields) {
        add(gpu.samples, Metric::watch_value, member.readings.get(field), group.name, info(field).name);
      }
      for (const WatchGroup::Limit& limit : group.limits) {
        const std::string_view field = info(limit.field).name;
        add(gpu.samples, Metric::watch_limit, limit.min, group.name, field, "min");
        add(gpu.samples, Metric::watch_limit, limit.max, group.name, field, "max");
        if (member.readings.has(limit.field)) {
          const bool is_broken = member.checks.at(limit.field).violation.has_value();
          add(gpu.samples, Metric::watch_violation, static_cast<double>(is_broken), group.name, field);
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
