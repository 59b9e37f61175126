#include "intake/intake.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "base/files.hpp"
#include "formats/collectives/flight_dump.hpp"
#include "formats/paste/host_grouping.hpp"
#include "formats/paste/reader.hpp"
#include "formats/settings/settings_text.hpp"
#include "formats/text/json_nesting.hpp"
#include "formats/traces/torch_trace.hpp"
#include "model/facts/facts_json.hpp"
#include "store/nsight_export.hpp"

namespace gpusleuth {
namespace {

constexpr size_t kMostFiles = 200000;
constexpr int kDeepestPacking = 3;
constexpr size_t kLargestFacts = size_t{32} << 20U;
// An archive can hold a thousand times its size, and so can each one inside it.
constexpr size_t kFreelyUnpacked = size_t{64} << 20U;
constexpr size_t kLargestExpansion = 500;

// All logs are read side by side, and the usual soft limit is 1024.
void allow_more_open_files() {
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
}

// Reads into `start` until there is enough to recognise, and returns the last piece. It drops a long run of NULs at the
// start, which log rotation leaves.
Result<std::string_view> read_start(const ByteSource& source, std::string& start) {
  constexpr size_t kMostNuls = size_t{4} << 30U;
  Result<std::string_view> piece = source();
  for (size_t nuls = 0; piece && !piece->empty(); piece = source()) {
    start += *piece;
    if (start.size() < kBytesToRecognise) {
      continue;
    }
    // Drop an even number, so that UTF-16 stays aligned.
    const size_t leading = std::min(start.find_first_not_of('\0'), start.size()) / 2 * 2;
    nuls += leading;
    if (leading < kBytesToRecognise / 2 || nuls > kMostNuls) {
      break;
    }
    start.erase(0, leading);
  }
  return piece;
}

// Whether it is SQLite's journal of a recording that is being written.
bool is_journal(const std::string& path) {
  constexpr std::string_view kEnding = "-journal";
  return path.ends_with(kEnding) && Folder(path.substr(0, path.size() - kEnding.size())).exists();
}

Fd open_input(const std::string& path) {
  if (path == "-") {
    return Fd(dup(STDIN_FILENO));
  }
  return Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

std::string cut_short(const std::string& why) { return "it was not read to its end: " + why; }

bool holds_readings(ContentKind kind) { return kind == ContentKind::readings || kind == ContentKind::mixed; }

// Stops at an error, and once it has more than `most_bytes`.
std::string read_up_to(const ByteSource& source, size_t most_bytes) {
  std::string bytes;
  for (auto piece = source(); piece && !piece->empty() && bytes.size() <= most_bytes; piece = source()) {
    bytes += *piece;
  }
  return bytes;
}

paste::ParsedFile read_flight_dump(const std::string& name, const ByteSource& source) {
  Result<FlightRecord> record = parse_flight_dump(name, read_up_to(source, kLargestFlightDump));
  if (!record) {
    return {.input = {.path = name, .notes = {record.error().message}, .is_incomplete = true}};
  }
  paste::ParsedFile parsed{.input = {name, {"flight-recorder"}}};
  if (!record->rank) {
    parsed.input.notes.emplace_back(
        "neither the dump nor its name gives its rank; put the rank at the end of the name, as in trace_3");
    parsed.input.is_incomplete = true;
  }
  parsed.hosts[""].jobs.flight_records.push_back(std::make_shared<const FlightRecord>(std::move(*record)));
  return parsed;
}

paste::ParsedFile as_parsed_file(const std::string& name, std::string format, Result<ParsedProfile> trace) {
  if (!trace) {
    return {.input = {.path = name, .notes = {trace.error().message}, .is_incomplete = true}};
  }
  paste::ParsedFile parsed{.input = {.path = name,
                                     .formats = {std::move(format)},
                                     .notes = std::move(trace->notes),
                                     .is_incomplete = trace->profile.is_partial}};
  parsed.hosts[""].jobs.profiles.push_back(std::make_shared<const Profile>(std::move(trace->profile)));
  return parsed;
}

}  // namespace

Status Intake::OpenFile::check_expansion() const {
  if (bytes_unpacked > kFreelyUnpacked + (kLargestExpansion * bytes_read)) {
    return fail("it unpacks to more than {} times its size; if that is right, unpack it first", kLargestExpansion);
  }
  return {};
}

Result<Intake> Intake::open(std::span<const std::string> paths, Settings settings) {
  Intake intake(std::move(settings));
  for (const std::string& path : paths) {
    if (const Status status = intake.read_path(path, true); !status) {
      return fail(status.error());
    }
  }
  return intake.series_.check_shifts().map([&] { return std::move(intake); });
}

Status Intake::add_file(const std::string& name, Fd file) {
  return read_file(name, std::move(file), {.was_named = true});
}

void Intake::add_source(std::shared_ptr<SeriesSource> source) {
  constexpr size_t kAlwaysAllowed = 200;
  logs_.push_back({files_.size(), source});
  files_.emplace_back();
  series_.add(std::move(source));
  if (logs_.size() % kAlwaysAllowed == 1) {
    allow_more_open_files();
  }
}

Status Intake::read_path(const std::string& path, bool was_named) {
  Fd file = open_input(path);
  struct stat about{};
  if (!file || fstat(file.get(), &about) != 0) {
    return fail_system(path, errno);
  }
  if (S_ISDIR(about.st_mode)) {
    if (visited_.emplace(about.st_dev, about.st_ino).second) {
      return read_folder(path);
    }
    return Status();
  }
  if (path == "-") {
    return read_file("stdin", std::move(file), {.was_named = was_named});
  }
  return read_file(path, std::move(file), {.has_path = true, .was_named = was_named});
}

// Files first, so that a bundle's facts are known before its commands are met.
Status Intake::read_folder(const std::string& path) {
  const Folder folder(path);
  const std::vector<std::string> names = folder.list();
  const size_t before = files_.size();
  for (const mode_t kind : {mode_t{S_IFREG}, mode_t{S_IFDIR}}) {
    for (const std::string& name : names) {
      struct stat about{};
      if (name.starts_with('.') || is_journal(folder.path(name)) || stat(folder.path(name).c_str(), &about) != 0 ||
          (about.st_mode & S_IFMT) != kind) {
        continue;
      }
      Status status = read_path(folder.path(name), false);
      // A limit ends the whole reading, while a file that cannot be opened only gets a note.
      if (!status && status.error().code == 0) {
        return status;
      }
      if (!status) {
        note_unread(folder.path(name), status.error().message, true);
      }
    }
  }
  if (files_.size() == before && !is_bundled_command(folder.path() + "/")) {
    note_unread(folder.path(), "the folder holds no files", false);
  }
  return {};
}

Status Intake::read_file(const std::string& name, Fd file, OpenFile opened) {
  struct stat about{};
  const bool is_regular = fstat(file.get(), &about) == 0 && S_ISREG(about.st_mode);
  const auto shared = std::make_shared<const Fd>(std::move(file));
  if (is_regular) {
    opened.file = shared;
  }
  const bool may_block = !is_regular && deadline_ != TimePoint::max();
  // Most files are small, and need no buffer of the full size.
  size_t buffer_size = kBytesToRecognise;
  if (is_regular && about.st_size > 0) {
    buffer_size = std::min(buffer_size, static_cast<size_t>(about.st_size));
  }
  std::string buffer(buffer_size, '\0');
  Progress progress{name};
  const ByteSource source = [&]() -> Result<std::string_view> {
    for (pollfd watched{shared->get(), POLLIN}; may_block && poll(&watched, 1, 50) == 0;) {
      if (Clock::now() > deadline_) {
        return fail("--timeout has passed");
      }
    }
    const ssize_t size = TEMP_FAILURE_RETRY(read(shared->get(), buffer.data(), buffer.size()));
    if (size < 0) {
      return fail_system("reading", errno);
    }
    progress.bytes += static_cast<size_t>(size);
    if (is_regular && about.st_size > 0) {
      progress.share = std::min(static_cast<double>(progress.bytes) / static_cast<double>(about.st_size), 1.0);
    }
    report_progress(progress);
    return std::string_view(buffer).substr(0, static_cast<size_t>(size));
  };
  return read_stream(name, 0, true, source, opened);
}

void Intake::report_progress(const Progress& progress) const {
  if (on_progress_) {
    on_progress_(progress);
  }
}

void Intake::note_unread(const std::string& name, std::string note, bool may_matter) {
  files_.push_back({.input = {.path = name, .notes = {std::move(note)}, .is_incomplete = may_matter}});
}

// A bundle's commands are skipped, since its facts.json already holds what they show.
bool Intake::is_bundled_command(std::string_view name) const {
  return !bundled_commands_.empty() && name.starts_with(bundled_commands_);
}

// `is_whole_file` says that the stream is all that the file holds, plain or gzipped.
Status Intake::read_stream(const std::string& name, int depth, bool is_whole_file, const ByteSource& source,
                           OpenFile& opened) {
  if (is_bundled_command(name)) {
    return {};
  }
  if (files_.size() >= kMostFiles) {
    return fail("there are more than {} files; name those that matter", kMostFiles);
  }
  // Wrap the source twice: `counted` enforces the deadline and the limit on unpacking, and `whole` gives the start
  // again after it has been read to recognise the content.
  size_t& count = depth > 0 ? opened.bytes_unpacked : opened.bytes_read;
  const ByteSource counted = [&]() -> Result<std::string_view> {
    if (Clock::now() > deadline_ && count > 0) {
      return fail("--timeout has passed");
    }
    Result<std::string_view> piece = source();
    count += piece.value_or("").size();
    if (const Status within_limit = opened.check_expansion(); !within_limit) {
      return fail(within_limit.error());
    }
    return piece;
  };
  std::string start;
  Result<std::string_view> piece = read_start(counted, start);
  bool has_given_start = start.empty();
  const ByteSource whole = [&]() -> Result<std::string_view> {
    if (!std::exchange(has_given_start, true)) {
      return start;
    }
    if (piece && !piece->empty()) {
      piece = counted();
    }
    return piece;
  };

  const ContentKind kind = recognise(start);
  const bool was_named = opened.was_named && is_whole_file;
  if (kind == ContentKind::packed && depth < kDeepestPacking) {
    const std::string inflated = inflate_start(start);
    // A log's reader inflates a file by itself, up to the last byte of one that is cut off.
    if (depth == 0 && opened.file && !opened.wants_output && !inflated.empty()) {
      if (const ContentKind inner = recognise(inflated); holds_readings(inner)) {
        return open_log(name, inner, whole, opened.file, opened.has_path);
      }
    }
    return read_packed(name, depth, !inflated.starts_with('\0'), whole, opened);
  }
  if (kind == ContentKind::nsight_export) {
    return read_nsight(name, whole, opened.file && opened.has_path && depth == 0);
  }
  if (read_document(name, kind, whole, was_named)) {
    return {};
  }
  if (kind == ContentKind::output || opened.wants_output) {
    return read_output(name, whole, was_named);
  }
  if (depth > 0) {
    return open_log(name, kind, whole, nullptr, false);
  }
  return open_log(name, kind, whole, opened.file, opened.has_path);
}

// Handles the kinds that are read as one document, or only get a note. Returns false for lines of text and recordings.
bool Intake::read_document(const std::string& name, ContentKind kind, const ByteSource& source, bool was_named) {
  if (kind == ContentKind::packed) {
    note_unread(name, "it lies inside too many nested archives; unpack it first", true);
  } else if (kind == ContentKind::facts) {
    read_bundle_facts(name, source);
  } else if (kind == ContentKind::flight_dump) {
    files_.push_back(read_flight_dump(name, source));
  } else if (kind == ContentKind::torch_trace) {
    read_torch_trace(name, source);
  } else if (kind == ContentKind::nsight_report) {
    note_unread(name,
                fmt::format("it is a report of Nsight Systems; convert it with `nsys export --type sqlite {}`, and "
                            "pass the .sqlite file",
                            name),
                was_named);
  } else if (kind == ContentKind::pickle) {
    note_unread(name, "it is a pickle, but not a dump of PyTorch's flight recorder; nothing in it was run", was_named);
  } else {
    return false;
  }
  return true;
}

Status Intake::read_packed(const std::string& name, int depth, bool may_be_tar, const ByteSource& source,
                           OpenFile& opened) {
  Status inner;
  const size_t before = files_.size();
  const auto read_member = [&](std::string_view member, const ByteSource& content) -> Status {
    const bool is_whole_file = member.empty() && depth == 0;
    std::string member_name = name;
    if (!member.empty()) {
      member_name += fmt::format("/{}", member);
    }
    inner = read_stream(member_name, depth + 1, is_whole_file, content, opened);
    if (!inner) {
      return fail("stopped");
    }
    // libarchive would unpack the unread rest of a member anyway. Doing it here counts it toward the limit.
    for (auto piece = content(); piece && !piece->empty() && opened.check_expansion(); piece = content()) {
      opened.bytes_unpacked += piece->size();
    }
    return opened.check_expansion();
  };
  const Status status = unpack(source, read_member, may_be_tar);
  if (!inner) {
    return inner;
  }
  if (status && files_.size() == before) {
    note_unread(name, "the archive holds no files", false);
  } else if (!status &&
             (files_.size() == before || !files_.back().input.is_incomplete || files_.back().input.notes.empty())) {
    note_unread(name, "it cannot be unpacked to its end: " + status.error().message, true);
  }
  return {};
}

void Intake::read_bundle_facts(const std::string& name, const ByteSource& source) {
  std::string text = read_up_to(source, kLargestFacts);
  const bool is_too_large = text.size() >= kLargestFacts;
  if (!is_too_large && !starts_like_facts(text)) {
    text = settings_text(text);
  }
  // After a failure, the output of the bundle's commands is judged instead.
  if (is_too_large || JsonNesting(text).is_too_deep()) {
    note_unread(name, fmt::format("facts of more than 32 MiB or {} levels are not read", JsonNesting::kDeepest), true);
    return;
  }
  auto facts = read_facts(text);
  if (!facts) {
    note_unread(name, facts.error().message, true);
    return;
  }
  std::erase_if(facts->events, [&](const RepeatedEvent& event) {
    return event.last.time && event.last.time < series_.settings().since;
  });
  paste::ParsedFile& parsed = files_.emplace_back(paste::ParsedFile{.input = {name, {"gpusleuth-bundle"}}});
  const std::string host = facts->host;
  parsed.hosts.emplace(host, std::move(*facts));
  if (name.ends_with(kBundleFacts)) {
    bundled_commands_ = fmt::format("{}{}", name.substr(0, name.size() - kBundleFacts.size()), kBundleCommands);
  }
}

void Intake::read_torch_trace(const std::string& name, const ByteSource& source) {
  TorchTraceReader reader(name);
  auto piece = source();
  while (piece && !piece->empty() && reader.feed(*piece)) {
    piece = source();
  }
  Input& input = files_.emplace_back(as_parsed_file(name, "pytorch-trace", std::move(reader).finish())).input;
  if (!piece) {
    input.notes.push_back(cut_short(piece.error().message));
    input.is_incomplete = true;
  }
}

// SQLite needs a file, so the stream is copied to one unless `has_path` says that `name` is the export's own path.
Status Intake::read_nsight(const std::string& name, const ByteSource& source, bool has_path) {
  const auto read_at = [&](const std::string& path) {
    const auto report_share = [&](double share) { report_progress({.name = name, .share = share}); };
    files_.push_back(as_parsed_file(name, "nsight-sqlite", read_nsight_export(path, name, report_share)));
  };
  if (has_path) {
    read_at(name);
    return {};
  }
  const auto copy = TemporaryFile::copy_of(within_room_for_copies(source), true);
  if (!copy) {
    return fail(copy.error());
  }
  if (copy->problem().empty()) {
    read_at(copy->path());
  } else {
    note_unread(name, cut_short(copy->problem()), true);
  }
  return {};
}

// Returns a source that fails once the temporary files would pass their limit. `source` must outlive it.
ByteSource Intake::within_room_for_copies(const ByteSource& source) {
  return [this, &source] {
    return source().and_then([&](std::string_view piece) -> Result<std::string_view> {
      if (piece.size() > room_for_copies_) {
        return fail("it unpacks to more than can be read here");
      }
      room_for_copies_ -= piece.size();
      return piece;
    });
  };
}

Status Intake::read_output(const std::string& name, const ByteSource& source, bool was_named) {
  paste::Reader reader(name, now_, series_.settings().since);
  auto piece = source();
  for (; piece && !piece->empty() && reader.is_text(); piece = source()) {
    if (Status fed = reader.feed(*piece); !fed) {
      return fed;
    }
  }
  const bool is_text = reader.is_text();
  Input& input = files_.emplace_back(reader.finish()).input;
  if (!piece) {
    input.notes.push_back(cut_short(piece.error().message));
  }
  // An unknown file in a folder may have nothing to do with us. One that the user named should have been understood.
  const bool is_unknown = input.formats.empty() && (input.lines > 0 || !is_text);
  input.is_incomplete = input.is_incomplete || !piece || (is_unknown && was_named);
  return {};
}

// `file` is null where the stream cannot be read again.
Status Intake::open_log(const std::string& name, ContentKind kind, const ByteSource& source,
                        std::shared_ptr<const Fd> file, bool has_path) {
  const bool is_recording = kind == ContentKind::recording;
  const bool needs_copy = !file || (is_recording && !has_path);
  const auto copy_if_needed = [&]() -> Result<TemporaryFile> {
    if (needs_copy) {
      return TemporaryFile::copy_of(within_room_for_copies(source), is_recording);
    }
    return TemporaryFile();
  };
  auto copy = copy_if_needed();
  if (!copy) {
    return fail(copy.error());
  }
  const std::string problem = copy->problem();
  const SeriesInputs::Settings& span = series_.settings();
  if (is_recording && span.shifts.empty()) {
    add_source(open_recording_source(name, std::move(*copy), span.since, span.until));
  } else if (is_recording) {
    // A shift moves the times only after they are read, so the reader must not skip any.
    add_source(open_recording_source(name, std::move(*copy), std::nullopt, std::nullopt));
  } else {
    if (needs_copy) {
      file = std::make_shared<const Fd>(copy->release());
    }
    add_source(open_log_source(name, file));
    logs_.back().text = std::move(file);
    logs_.back().is_mixed = kind == ContentKind::mixed;
  }
  if (!problem.empty()) {
    files_.back().input = {.notes = {cut_short(problem)}, .is_incomplete = true};
  }
  return {};
}

// A paste may hold a log of readings between other commands' output. If a log had lines that its parser did not
// understand, it is read a second time by the parsers of pasted output.
Status Intake::finish_log(const Log& log) {
  // A long table with a few torn rows is not worth reading twice.
  constexpr size_t kLongLog = 20000;
  constexpr size_t kFewLines = 20;
  Input input = log.source->input();
  Input& known = files_[log.place].input;
  std::ranges::move(known.notes, std::back_inserter(input.notes));
  input.is_incomplete = input.is_incomplete || known.is_incomplete;
  const size_t unread = input.lines_not_understood;
  const bool may_hold_output = log.is_mixed || (unread > 0 && (input.lines < kLongLog || unread > kFewLines));
  Intake again({.series = {.since = series_.settings().since}, .deadline = deadline_});
  if (may_hold_output && log.text && lseek(log.text->get(), 0, SEEK_SET) == 0) {
    if (Status read = again.read_file(input.path, Fd(dup(log.text->get())), {.wants_output = true}); !read) {
      return read;
    }
  }
  if (!again.files_.empty()) {
    paste::ParsedFile& output = again.files_.front();
    std::ranges::copy(output.input.formats, std::back_inserter(input.formats));
    if (output.input.is_incomplete && !std::exchange(input.is_incomplete, true)) {
      std::ranges::copy(output.input.notes, std::back_inserter(input.notes));
    }
    if (!output.input.formats.empty()) {
      input.lines_not_understood -= std::min(unread, output.input.lines - output.input.lines_not_understood);
    }
    files_[log.place] = std::move(output);
  }
  // A torn row or two are usual, and pasted output has prose around it.
  if (input.formats.size() <= 1 && unread > 2 && unread * 10 > input.lines) {
    input.is_incomplete = true;
  }
  files_[log.place].input = std::move(input);
  return {};
}

std::set<std::string> Intake::named_hosts() const {
  std::set<std::string> names;
  for (const paste::ParsedFile& parsed : files_) {
    for (const auto& [name, facts] : parsed.hosts) {
      names.insert(name);
    }
  }
  names.erase("");
  return names;
}

Result<Intake::Contents> Intake::finish() {
  Contents contents;
  for (const Log& log : logs_) {
    if (const Status finished = finish_log(log); !finished) {
      return fail(finished.error());
    }
    contents.agent_reports.merge(log.source->agent_reports());
  }
  for (const paste::ParsedFile& parsed : files_) {
    contents.inputs.push_back(parsed.input);
    for (const auto& [place, host] : parsed.tested_hosts) {
      contents.tested_hosts.insert(host);
    }
  }
  contents.hosts = paste::group_by_host(std::move(files_));
  return contents;
}

}  // namespace gpusleuth
