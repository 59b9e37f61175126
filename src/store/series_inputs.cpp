#include "store/series_inputs.hpp"

#include <set>

#include "base/files.hpp"
#include "base/timestamp.hpp"

namespace gpusleuth {
namespace {

using series::TimeBase;

std::vector<std::string> files_in(const std::string& path) {
  const Folder folder(path);
  if (path == "-" || !folder.exists(".")) {
    return {path};
  }
  std::vector<std::string> files;
  for (const std::string& name : folder.list()) {
    if (!name.starts_with('.') && !name.ends_with("-journal") && !(folder / name).exists(".")) {
      files.push_back(folder.path(name));
    }
  }
  return files;
}

}  // namespace

Result<SeriesInputs> SeriesInputs::open(std::span<const std::string> paths, Settings settings) {
  SeriesInputs inputs;
  std::set<std::string> shifted;
  for (const std::string& given : paths) {
    const std::vector<std::string> files = files_in(given);
    if (files.empty()) {
      return fail("the folder {} holds no files", given);
    }
    for (const std::string& path : files) {
      double shift = 0;
      for (const auto& [name, seconds] : settings.shifts) {
        if (path == name || path.ends_with("/" + name)) {
          shift = seconds;
          shifted.insert(name);
        }
      }
      auto source = SeriesSource::open(path, shift == 0 ? settings.since : std::nullopt,
                                       shift == 0 ? settings.until : std::nullopt);
      if (!source) {
        return fail(source.error());
      }
      inputs.members_.push_back({path, std::move(*source), shift});
    }
  }
  for (const auto& [name, seconds] : settings.shifts) {
    if (!shifted.contains(name)) {
      return fail("--shift names {}, which is not among the inputs", name);
    }
  }
  inputs.settings_ = std::move(settings);
  return inputs;
}

Result<bool> SeriesInputs::advance(Member& member) {
  return member.source->next(member.head).map([&](SeriesSource::Step step) {
    member.has_head = step == SeriesSource::Step::point;
    member.head.time += member.offset;
    return step != SeriesSource::Step::disorder;
  });
}

Result<bool> SeriesInputs::start() {
  std::set<std::string> hosts;
  double earliest = kUnknown;
  for (Member& member : members_) {
    member.offset = member.shift;
    member.first = member.last = kUnknown;
    if (auto started = member.source->rewind().and_then([&] { return advance(member); }); !started || !*started) {
      return started;
    }
    if (member.has_head && !member.head.entity->host.empty()) {
      hosts.insert(member.head.entity->host);
    }
    if (member.has_head && member.source->time_base() == TimeBase::absolute) {
      earliest = std::fmin(earliest, member.head.time);
    }
  }
  sole_host_ = hosts.size() == 1 ? *hosts.begin() : "";
  for (Member& member : members_) {
    if (member.has_head && member.source->time_base() != TimeBase::absolute) {
      const double step = std::fmax(earliest, 0) + member.shift - member.head.time;
      member.offset += step;
      member.head.time += step;
    }
  }
  return true;
}

// A log that names no host is of the one that the others name.
void SeriesInputs::complete(Point& point) {
  constexpr size_t kMostKept = 65536;
  const Entity& entity = *point.entity;
  const bool lacks_job = entity.kind == EntityKind::gpu && entity.workload.empty() && !settings_.workload.empty();
  if (!lacks_job && (!entity.host.empty() || sole_host_.empty())) {
    return;
  }
  if (completed_.size() > kMostKept) {
    completed_.clear();
  }
  EntityPointer& whole = completed_[point.entity];
  if (!whole) {
    Entity copy = entity;
    copy.host = entity.host.empty() ? sole_host_ : entity.host;
    copy.workload = lacks_job ? settings_.workload : entity.workload;
    whole = std::make_shared<const Entity>(std::move(copy));
  }
  point.entity = whole;
}

Result<bool> SeriesInputs::merge(const PointSink& sink) {
  constexpr size_t kPointsBetweenReports = 50000;
  for (size_t count = 1; !members_.empty(); ++count) {
    Member& member =
        *std::ranges::min_element(members_, {}, [](const Member& m) { return std::pair(!m.has_head, m.head.time); });
    if (!member.has_head) {
      break;
    }
    const double time = member.head.time;
    member.first = std::fmin(member.first, time);
    member.last = std::fmax(member.last, time);
    if (member.source->time_base() != TimeBase::absolute ||
        (time >= settings_.since.value_or(time) && time <= settings_.until.value_or(time))) {
      complete(member.head);
      sink(member.head);
    }
    if (auto advanced = advance(member); !advanced || !*advanced) {
      return advanced;
    }
    if (count % kPointsBetweenReports == 0 && settings_.on_progress) {
      settings_.on_progress(member.source->progress());
    }
  }
  return true;
}

Status SeriesInputs::play(const std::function<void()>& on_start, const PointSink& sink) {
  Result<bool> done = false;
  while (done && !*done) {
    done = start().and_then([&](bool in_order) { return in_order ? (on_start(), merge(sink)) : Result<bool>(false); });
  }
  return done.map([](bool /*done*/) {});
}

bool SeriesInputs::is_dated() const {
  return std::ranges::any_of(members_, [](const Member& m) { return m.source->time_base() == TimeBase::absolute; });
}

bool SeriesInputs::is_timed() const {
  return std::ranges::none_of(members_, [](const Member& m) { return m.source->time_base() == TimeBase::counted; });
}

SeriesInputs SeriesInputs::of(std::unique_ptr<SeriesSource> source, Settings settings) {
  SeriesInputs inputs;
  inputs.members_.push_back({source->input().path, std::move(source)});
  inputs.settings_ = std::move(settings);
  return inputs;
}

std::vector<Input> SeriesInputs::inputs() const {
  std::vector<Input> all;
  std::ranges::transform(members_, std::back_inserter(all), [](const Member& m) { return m.source->input(); });
  return all;
}

std::map<std::string, std::string> SeriesInputs::recorded_notes() const {
  return members_.empty() ? std::map<std::string, std::string>() : members_.front().source->recorded_notes();
}

std::vector<std::string> SeriesInputs::notes() const {
  std::vector<const Member*> timed;
  for (const Member& member : members_) {
    timed.insert(timed.end(), is_known(member.first) && member.source->time_base() != TimeBase::none ? 1 : 0, &member);
  }
  std::vector<std::string> notes;
  for (const Member* member : timed) {
    const TimeBase base = member->source->time_base();
    if (base != TimeBase::absolute && (base == TimeBase::counted || timed.size() > 1)) {
      notes.push_back(fmt::format("{} has no {}{}", member->path,
                                  base == TimeBase::counted
                                      ? "times, so its samples are taken as a second apart, and no cost is given"
                                      : "date",
                                  timed.size() > 1 ? "; it is taken to begin with the others" : ""));
    }
    // One tool's files may simply follow each other.
    const auto is_other_tool = [&](const Member* other) {
      return other->source->input().formats != member->source->input().formats;
    };
    const auto overlaps = [&](const Member* other) {
      return is_other_tool(other) && other->first <= member->last && member->first <= other->last;
    };
    const auto other = std::ranges::find_if(timed, is_other_tool);
    if (other != timed.end() && *other < member && std::ranges::none_of(timed, overlaps)) {
      const double hours = ((*other)->first - member->first) / 3600;
      notes.push_back(fmt::format("{} ({} to {}) does not overlap {} ({} to {}), so neither explains the other{}",
                                  member->path, rfc3339(member->first), rfc3339(member->last), (*other)->path,
                                  rfc3339((*other)->first), rfc3339((*other)->last),
                                  std::abs(hours) >= 0.5 && std::abs(hours) < 15
                                      ? fmt::format("; if their zones differ, pass --shift {}={:+g}h", member->path,
                                                    std::round((hours + (member->shift / 3600)) * 2) / 2)
                                      : ""));
    }
  }
  return notes;
}

}  // namespace gpusleuth
