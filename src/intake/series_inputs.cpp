#include "intake/series_inputs.hpp"

#include <algorithm>
#include <queue>
#include <set>

#include "base/strings/secrets.hpp"
#include "base/strings/timestamp.hpp"

namespace gpusleuth {
namespace {

using series::TimeBase;

bool is_named(const std::string& path, const std::string& name) { return path == name || path.ends_with("/" + name); }

bool share_a_signal(const Values& one, const Values& other) {
  return std::ranges::any_of(kSignals,
                             [&](const SignalInfo& about) { return one.has(about.signal) && other.has(about.signal); });
}

}  // namespace

void SeriesInputs::add(std::shared_ptr<SeriesSource> source) {
  Member member{source->input().path, std::move(source)};
  for (const auto& [name, seconds] : settings_.shifts) {
    if (is_named(member.path, name)) {
      member.shift = seconds;
    }
  }
  members_.push_back(std::move(member));
}

void SeriesInputs::add(const SeriesInputs& other, const std::string& host) {
  for (const Member& member : other.members_) {
    members_.push_back({member.path, member.source, member.shift, host});
  }
}

Status SeriesInputs::check_shifts() const {
  for (const auto& shift : settings_.shifts) {
    if (std::ranges::none_of(members_, [&](const Member& member) { return is_named(member.path, shift.first); })) {
      return fail("--shift names {}, which is not among the logs and recordings", shift.first);
    }
  }
  return {};
}

Result<std::string> SeriesInputs::find_sole_host() {
  Result<bool> in_order = false;
  while (in_order && !*in_order) {
    in_order = start();
  }
  return in_order.map([&](bool /*in_order*/) { return sole_host_; });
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
  bool in_order = true;
  for (Member& member : members_) {
    member.offset = member.shift;
    member.first = member.last = kUnknown;
    auto started = member.source->rewind().and_then([&] { return advance(member); });
    if (!started) {
      return started;
    }
    in_order = in_order && *started;
    member.is_dated = member.source->time_base() == TimeBase::absolute;
    member.opening = member.head;
    if (member.has_head && !member.head.entity->host.empty()) {
      hosts.insert(member.head.entity->host);
    }
    if (member.has_head && member.is_dated) {
      earliest = std::fmin(earliest, member.head.time);
    }
  }
  keep_jobs_apart();
  if (hosts.empty()) {
    hosts.insert(default_host_);
  }
  sole_host_.clear();
  if (hosts.size() == 1) {
    sole_host_ = *hosts.begin();
  }
  for (Member& member : members_) {
    if (member.has_head && !member.is_dated) {
      const double step = std::fmax(earliest, 0) + member.shift - member.head.time;
      member.offset += step;
      member.head.time += step;
    }
  }
  return in_order;
}

// The analysis follows only one job's steps and exit status for each host. So where one host has several recordings of
// jobs, each gets a host name of its own, such as "n1 (job.db)".
void SeriesInputs::keep_jobs_apart() {
  const auto file_of = [](const Member* member) { return member->path.substr(member->path.rfind('/') + 1); };
  std::map<std::string, std::vector<Member*>> by_host;
  std::multiset<std::string> files;
  for (Member& member : members_) {
    if (member.has_head && member.source->recorded_notes().contains("command")) {
      by_host[member.head.entity->host].push_back(&member);
      files.insert(file_of(&member));
    }
  }
  for (const auto& [host, jobs] : by_host) {
    if (jobs.size() < 2) {
      continue;
    }
    for (Member* job : jobs) {
      std::string label = file_of(job);
      if (files.count(label) > 1) {
        label = job->path;
      }
      job->own_host = fmt::format("{} ({})", host, label);
    }
  }
}

// After one source has shown disorder, reads the others to their end to find theirs too. Otherwise a folder of unsorted
// files would start over once for each file.
Status SeriesInputs::find_other_disorder() {
  for (Member& member : members_) {
    while (member.has_head) {
      if (const Result<bool> advanced = advance(member); !advanced) {
        return fail(advanced.error());
      }
    }
  }
  return {};
}

// A log that names no host is of the one that the others name.
void SeriesInputs::fill_in_host_and_job(Member& member) {
  const Entity& entity = *member.head.entity;
  const std::string& usual_host = member.host.empty() ? sole_host_ : member.host;
  const std::string& host = member.own_host.empty() ? usual_host : member.own_host;
  const bool lacks_host = !member.own_host.empty() || (entity.host.empty() && !host.empty());
  const bool lacks_job = entity.kind == EntityKind::gpu && entity.workload.empty() && !settings_.workload.empty();
  if (!lacks_host && !lacks_job) {
    return;
  }
  member.head.entity = member.completed.of(member.head.entity, [&](Entity& copy) {
    if (lacks_host) {
      copy.host = host;
    }
    if (lacks_job) {
      copy.workload = settings_.workload;
    }
  });
}

Result<bool> SeriesInputs::merge(const PointSink& sink) {
  constexpr size_t kPointsBetweenReports = 50000;
  using Turn = std::pair<double, Member*>;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> waiting;
  const auto enter = [&](Member& member) {
    if (member.has_head) {
      waiting.emplace(member.head.time, &member);
    }
  };
  std::ranges::for_each(members_, enter);
  for (size_t count = 1; !waiting.empty(); ++count) {
    Member& member = *waiting.top().second;
    waiting.pop();
    const double time = member.head.time;
    member.first = std::fmin(member.first, time);
    member.last = std::fmax(member.last, time);
    if (!member.is_dated || (time >= settings_.since.value_or(time) && time <= settings_.until.value_or(time))) {
      fill_in_host_and_job(member);
      sink(member.head);
    }
    if (auto advanced = advance(member); !advanced || !*advanced) {
      return advanced;
    }
    enter(member);
    if (count % kPointsBetweenReports == 0 && settings_.on_progress) {
      settings_.on_progress(member.source->progress());
    }
  }
  return true;
}

Status SeriesInputs::play(const std::function<void()>& on_start, const PointSink& sink) {
  while (true) {
    Result<bool> in_order = start();
    if (in_order.value_or(false)) {
      on_start();
      in_order = merge(sink);
    }
    if (!in_order) {
      return fail(in_order.error());
    }
    if (*in_order) {
      return {};
    }
    if (Status searched = find_other_disorder(); !searched) {
      return searched;
    }
  }
}

bool SeriesInputs::is_dated() const {
  return std::ranges::any_of(members_, [](const Member& m) { return m.source->time_base() == TimeBase::absolute; });
}

bool SeriesInputs::is_timed() const {
  return std::ranges::none_of(members_, [](const Member& m) { return m.source->time_base() == TimeBase::counted; });
}

bool SeriesInputs::holds_several_jobs() const {
  return std::ranges::any_of(members_, [](const Member& member) { return !member.own_host.empty(); });
}

std::map<std::string, std::string> SeriesInputs::recorded_notes() const {
  if (members_.empty() || holds_several_jobs()) {
    return {};
  }
  return members_.front().source->recorded_notes();
}

std::map<std::string, std::string> SeriesInputs::notes_by_host(const std::string& key) const {
  std::map<std::string, std::string> found;
  for (const Member& member : members_) {
    const std::map<std::string, std::string> notes = member.source->recorded_notes();
    if (const auto note = notes.find(key); note != notes.end() && member.opening.entity) {
      found[member.recorded_host()] = note->second;
    }
  }
  return found;
}

// Recordings of one command on several hosts are of one job.
std::map<std::string, SharedList<Profile>> SeriesInputs::profiles_by_host() const {
  std::map<std::string, SharedList<Profile>> found;
  for (const Member& member : members_) {
    if (!member.opening.entity) {
      continue;
    }
    std::string job = member.own_host;
    if (job.empty()) {
      job = member.source->recorded_notes()["command"];
    }
    if (SharedList<Profile> profiles = member.source->recorded_profiles(job); !profiles.empty()) {
      found[member.recorded_host()] = std::move(profiles);
    }
  }
  return found;
}

std::vector<std::string> SeriesInputs::notes() const {
  std::vector<const Member*> timed;
  for (const Member& member : members_) {
    if (is_known(member.first) && member.source->time_base() != TimeBase::none) {
      timed.push_back(&member);
    }
  }
  std::vector<std::string> notes;
  for (const Member* member : timed) {
    const TimeBase base = member->source->time_base();
    if (base == TimeBase::counted) {
      notes.push_back(member->path + " has no times, so its samples are taken as a second apart, and no cost is given");
      if (timed.size() > 1) {
        notes.back() += "; it is taken to begin with the others";
      }
    } else if (base != TimeBase::absolute && timed.size() > 1) {
      notes.push_back(member->path + " has no date; it is taken to begin with the others");
    }
  }
  const auto is_outside_span = [&](const Member* member) {
    return member->source->time_base() == TimeBase::absolute &&
           (member->last < settings_.since.value_or(-INFINITY) || member->first > settings_.until.value_or(INFINITY));
  };
  if ((settings_.since || settings_.until) && std::ranges::all_of(timed, is_outside_span)) {
    notes.emplace_back("no reading lies in the span that --since and --until leave");
  }
  note_gaps(timed, notes);
  note_clash(timed, notes);
  std::ranges::transform(notes, notes.begin(), mask_secrets);
  return notes;
}

std::string SeriesInputs::describe_gap(const Member& member, const Member& other) {
  std::string note =
      fmt::format("{} ({} to {}) does not overlap {} ({} to {}), so neither explains the other", member.path,
                  rfc3339(member.first), rfc3339(member.last), other.path, rfc3339(other.first), rfc3339(other.last));
  const double hours = (other.first - member.first) / 3600;
  if (std::abs(hours) >= 0.5 && std::abs(hours) < 15) {
    note += fmt::format("; if their zones differ, pass --shift {}={:+g}h", member.path,
                        std::round((hours + (member.shift / 3600)) * 2) / 2);
  }
  return note;
}

// Notes each file that overlaps no file of another tool. Files of the same tool may simply follow each other.
void SeriesInputs::note_gaps(const std::vector<const Member*>& timed, std::vector<std::string>& notes) {
  constexpr size_t kMostNotes = 8;
  std::map<std::vector<std::string>, std::vector<const Member*>> by_tool;
  for (const Member* member : timed) {
    by_tool[member->source->input().formats].push_back(member);
  }
  size_t added = 0;
  for (const Member* member : timed) {
    const auto* own = &by_tool[member->source->input().formats];
    const Member* other = member;
    bool overlaps = false;
    for (const auto& [tool, files] : by_tool) {
      if (&files != own) {
        other = std::min(other, files.front());
        overlaps = overlaps || std::ranges::any_of(files, [&](const Member* file) {
                     return file->first <= member->last && member->first <= file->last;
                   });
      }
    }
    if (other == member || overlaps || ++added > kMostNotes) {
      continue;
    }
    notes.push_back(describe_gap(*member, *other));
  }
}

// Warns of logs that name no host and cover the same device and time. They may be of several hosts, and would otherwise
// pass silently for one host's.
void SeriesInputs::note_clash(std::vector<const Member*> timed, std::vector<std::string>& notes) {
  std::erase_if(timed, [](const Member* member) { return !member->opening.entity->host.empty(); });
  const auto device = [](const Member* member) {
    return std::pair(member->opening.entity->kind, std::string_view(member->opening.entity->name));
  };
  std::ranges::stable_sort(timed, {}, [&](const Member* member) { return std::pair(device(member), member->first); });
  const auto clash = std::ranges::adjacent_find(timed, [&](const Member* one, const Member* next) {
    return device(one) == device(next) && next->first < one->last &&
           share_a_signal(one->opening.values, next->opening.values) &&
           one->source->input().formats == next->source->input().formats;
  });
  if (clash != timed.end()) {
    notes.push_back(
        fmt::format("{} and {} name no host and give the same readings for the same time, so they are taken as one "
                    "machine's; if they are of several, add a host column, or analyze each alone",
                    clash[0]->path, clash[1]->path));
  }
}

}  // namespace gpusleuth
