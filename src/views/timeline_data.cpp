// Lays a job's profiles out as rows of slices, and encodes those for the page's timeline.

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>
#include <set>

#include "views/nested_spans.hpp"
#include "views/page_data.hpp"
#include "views/tracks.hpp"

namespace gpusleuth::views {
namespace {

using analysis::HostView;
using Json = nlohmann::ordered_json;

constexpr size_t kMostGpuRows = 32;
constexpr size_t kMostThreads = 64;  // of one profile

// The page has a colour for each kind of slice.
struct SliceName {
  std::string_view text;
  std::string_view kind;

  auto operator<=>(const SliceName&) const = default;
};

struct Slice {
  Interval time;
  uint32_t name = 0;  // its place in Layout::names
};

// In rising order, without overlaps.
using Row = std::vector<Slice>;

struct Track {
  std::string owner;      // "GPU 0" or "process 17"; empty for the threads of the only process
  std::string_view kind;  // one of kGpuWorkNames or kThreadRoleNames, or kNotComputing
  std::vector<Row> rows;

  void add(size_t row, const Slice& slice) {
    if (slice.time.length() > 0) {
      rows.resize(std::max(rows.size(), row + 1));
      rows[row].push_back(slice);
    }
  }
};

constexpr std::string_view kNotComputing = "not computing";

struct RankLayout {
  const Alignment::Part* part = nullptr;
  std::vector<Track> gpu_tracks;
  std::vector<Track> threads;
  size_t events_left_out = 0;
};

// It points into the profiles.
struct Layout {
  std::vector<SliceName> names;
  std::vector<RankLayout> ranks;
  Interval all;
  Interval on_gpus;
};

class LayoutMaker {
 public:
  void add(const Alignment::Part& part) {
    const HostView host(*part.profile);
    RankLayout& rank = layout_.ranks.emplace_back(RankLayout{&part});
    origin_ = part.origin;
    own_names_.assign(part.profile->names.size(), std::nullopt);
    layout_.all.include(shifted(extent_of(*part.profile)));
    for (const GpuTimeline& gpu : part.profile->gpus) {
      add_gpu(host, gpu, rank);
    }
    add_threads(host, rank);
  }

  Layout finish() && { return std::move(layout_); }

 private:
  [[nodiscard]] Interval shifted(Interval time) const { return {time.start - origin_, time.end - origin_}; }

  uint32_t number_of(const SliceName& name) {
    const auto [entry, is_new] = numbers_.try_emplace(name, static_cast<uint32_t>(layout_.names.size()));
    if (is_new) {
      layout_.names.push_back(name);
    }
    return entry->second;
  }

  uint32_t number_of(const HostView& host, NameId name, std::string_view kind) {
    if (!own_names_[name]) {
      own_names_[name] = number_of({host.profile().names[name].text, kind});
    }
    return *own_names_[name];
  }

  static std::string_view kind_of(const HostView& host, NameId name) {
    switch (host.profile().names[name].kind) {
      case ProfileName::Kind::python:
        if (host.meaning(name).is_users_frame) {
          return "user";
        }
        return "library";
      case ProfileName::Kind::statement:
        return "statement";
      case ProfileName::Kind::annotation:
        return "range";
      case ProfileName::Kind::gpu_call:
        return "call";
      default:
        return "operation";
    }
  }

  void add_gpu(const HostView& host, const GpuTimeline& gpu, RankLayout& rank) {
    const std::string owner = fmt::format("GPU {}", gpu.index);
    std::vector<Track> tracks;
    tracks.reserve(kGpuWorkNames.size() + 1);
    for (const std::string_view work : kGpuWorkNames) {
      tracks.push_back({owner, work});
    }
    const std::vector<uint32_t> rows = rows_of(host, gpu);
    for (size_t at = 0; at < rows.size(); ++at) {
      const GpuActivity& activity = gpu.activities[at];
      Track& track = tracks[static_cast<size_t>(work_of(host, activity))];
      if (rows[at] < kMostGpuRows) {
        track.add(rows[at], {shifted({activity.start, activity.end}), number_of(host, activity.name, track.kind)});
      } else {
        ++rank.events_left_out;
      }
    }
    const Interval extent = extent_of(gpu);
    layout_.on_gpus.include(shifted(extent));
    Track& gaps = tracks.emplace_back(Track{owner, kNotComputing});
    const uint32_t name = number_of({"GPU not computing", kNotComputing});
    Nanoseconds gap_start = extent.start;
    for (const Interval& time : computing_times(host, gpu)) {
      gaps.add(0, {shifted({gap_start, time.start}), name});
      gap_start = time.end;
    }
    gaps.add(0, {shifted({gap_start, extent.end}), name});
    std::erase_if(tracks, [](const Track& track) { return track.rows.empty(); });
    std::ranges::move(tracks, std::back_inserter(rank.gpu_tracks));
  }

  void add_threads(const HostView& host, RankLayout& rank) {
    const std::vector<HostThread>& threads = host.profile().threads;
    std::vector<std::pair<ThreadRole, const HostThread*>> order;
    std::set<uint32_t> processes;
    for (size_t place = 0; place < threads.size(); ++place) {
      order.emplace_back(role_of(host, place), &threads[place]);
      processes.insert(threads[place].process);
    }
    std::ranges::stable_sort(
        order, {}, [](const auto& entry) { return std::pair(entry.first, -std::ssize(entry.second->spans)); });
    for (const auto& [role, thread] : order) {
      if (rank.threads.size() == kMostThreads) {
        rank.events_left_out += thread->spans.size();
        continue;
      }
      Track track{.kind = kThreadRoleNames.at(static_cast<size_t>(role))};
      if (processes.size() > 1) {
        track.owner = fmt::format("process {}", thread->process);
      }
      for (const auto& [span, depth] : nest_spans(host.profile(), *thread)) {
        track.add(depth, {shifted({span.start, span.end}), number_of(host, span.name, kind_of(host, span.name))});
      }
      if (!track.rows.empty()) {
        rank.threads.push_back(std::move(track));
      }
    }
  }

  Layout layout_;
  std::map<SliceName, uint32_t> numbers_;
  Nanoseconds origin_ = 0;                          // of the profile that is being added
  std::vector<std::optional<uint32_t>> own_names_;  // by the NameId in that profile
};

// The slices from the first on that are drawn as one: those that are shorter than `grain`, and start within `grain` of
// the first. There is at least one.
std::span<const Slice> first_run(std::span<const Slice> slices, Nanoseconds grain) {
  const Nanoseconds start = slices.front().time.start;
  const auto end = std::ranges::find_if(
      slices, [&](const Slice& slice) { return slice.time.length() >= grain || slice.time.start - start >= grain; });
  return slices.first(std::max<size_t>(static_cast<size_t>(end - slices.begin()), 1));
}

size_t count_runs(const std::vector<Track>& tracks, Nanoseconds grain) {
  size_t runs = 0;
  for (const Track& track : tracks) {
    for (std::span<const Slice> rest : track.rows) {
      for (; !rest.empty(); rest = rest.subspan(first_run(rest, grain).size())) {
        ++runs;
      }
    }
  }
  return runs;
}

// Returns the length below which slices are merged, so that at most `most_slices` remain. It is 0 if all fit as they
// are.
Nanoseconds choose_grain(const Layout& layout, size_t most_slices) {
  constexpr Nanoseconds kFinest = 1000;
  Nanoseconds grain = 0;
  for (; grain < layout.all.end; grain = std::max(2 * grain, kFinest)) {
    size_t runs = 0;
    for (const RankLayout& rank : layout.ranks) {
      runs += count_runs(rank.gpu_tracks, grain) + count_runs(rank.threads, grain);
    }
    if (runs <= most_slices) {
      break;
    }
  }
  return grain;
}

// Encodes tracks for the page, and collects the names that their rows use.
class TrackEncoder {
 public:
  TrackEncoder(const Layout& layout, Nanoseconds grain)
      : layout_(layout), grain_(grain), numbers_(layout.names.size()) {}

  Json encode(const std::vector<Track>& tracks) {
    Json list = Json::array();
    for (const Track& track : tracks) {
      Json rows = Json::array();
      for (const Row& row : track.rows) {
        rows.push_back(encode(row));
      }
      list.push_back({{"owner", track.owner}, {"kind", track.kind}, {"rows", std::move(rows)}});
    }
    return list;
  }

  Json names() && { return std::move(names_); }

 private:
  // For each slice: the gap before it, its length, and twice its name's number. For one that stands for several, 1 is
  // added to that, the name is the longest one's, and their count and the sum of their lengths follow.
  std::string encode(const Row& row) {
    const auto length_of = [](const Slice& slice) { return slice.time.length(); };
    std::string text;
    Nanoseconds last_end = 0;
    for (std::span<const Slice> rest = row; !rest.empty();) {
      const std::span<const Slice> run = first_run(rest, grain_);
      rest = rest.subspan(run.size());
      const Interval time{run.front().time.start, run.back().time.end};
      append_number(text, static_cast<uint64_t>(time.start - std::exchange(last_end, time.end)));
      append_number(text, static_cast<uint64_t>(time.length()));
      const size_t name = number_of(std::ranges::max(run, {}, length_of).name);
      if (run.size() == 1) {
        append_number(text, 2 * name);
        continue;
      }
      Nanoseconds covered = 0;
      for (const Slice& slice : run) {
        covered += length_of(slice);
      }
      append_number(text, (2 * name) + 1);
      append_number(text, run.size());
      append_number(text, static_cast<uint64_t>(covered));
    }
    return text;
  }

  size_t number_of(uint32_t name) {
    if (!numbers_[name]) {
      numbers_[name] = names_.size();
      names_.push_back(Json::array({layout_.names[name].text, layout_.names[name].kind}));
    }
    return *numbers_[name];
  }

  const Layout& layout_;
  Nanoseconds grain_;
  std::vector<std::optional<size_t>> numbers_;  // places in names_, by those in Layout::names
  Json names_ = Json::array();
};

}  // namespace

Json timeline_data(const ProfileSummary& summary, size_t most_slices) {
  const Alignment job = align(summary.timelines);
  if (job.parts.empty()) {
    return nullptr;
  }
  LayoutMaker maker;
  for (const Alignment::Part& part : job.parts) {
    maker.add(part);
  }
  const Layout layout = std::move(maker).finish();
  const Nanoseconds grain = choose_grain(layout, most_slices);
  TrackEncoder encoder(layout, grain);
  Json ranks = Json::array();
  for (const RankLayout& rank : layout.ranks) {
    Json& entry = ranks.emplace_back(Json{{"title", rank.part->title}, {"events_left_out", rank.events_left_out}});
    if (rank.part->profile->rank) {
      entry["rank"] = *rank.part->profile->rank;
    }
    entry["gpu_tracks"] = encoder.encode(rank.gpu_tracks);
    entry["threads"] = encoder.encode(rank.threads);
  }
  const Interval first_view = layout.on_gpus.length() > 0 ? layout.on_gpus : layout.all;
  Json data{{"end", layout.all.end},
            {"first_view", {{"from", first_view.start}, {"to", first_view.end}}},
            {"grain", grain},
            {"shares_clock", job.shares_clock}};
  data["names"] = std::move(encoder).names();
  data["ranks"] = std::move(ranks);
  return data;
}

}  // namespace gpusleuth::views
