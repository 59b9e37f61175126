#include "store/recording/recording.hpp"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <csignal>
#include <filesystem>
#include <functional>
#include <random>
#include <thread>
#include <tuple>
#include <vector>

#include "property.hpp"
#include "store/database.hpp"
#include "store/recording/chunk.hpp"
#include "store/recording/packing.hpp"
#include "support.hpp"

namespace gpusleuth {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

constexpr double kRecordingStart = 1'775'000'000;
constexpr Duration kPatience = 100s;

EntityPointer gpu(size_t index, const std::string& workload = "") {
  return std::make_shared<const Entity>(Entity{EntityKind::gpu, "n1", std::to_string(index), "H100", workload});
}

// An endless series of four GPUs, a point a second each. A point's energy is its number.
Point numbered(size_t number) {
  static const std::array gpus{gpu(0), gpu(1), gpu(2), gpu(3)};
  Point point{kRecordingStart + (static_cast<double>(number) / 4), gpus.at(number % 4)};
  point.values[Signal::energy] = static_cast<double>(number);
  point.values[Signal::pcie_rx_bytes] = static_cast<double>(number * number * 2654435761U % 1000000007);
  return point;
}

void take_numbered(Recorder& recorder, size_t from, size_t to) {
  for (size_t number = from; number < to; ++number) {
    recorder.observe(numbered(number));
  }
}

std::string describe(const Point& point) {
  const Entity& entity = *point.entity;
  std::string text = fmt::format("{} {}/{}/{}/{}/{}", point.time, name_of(entity.kind), entity.host, entity.name,
                                 entity.model, entity.workload);
  for (const auto& [key, value] : entity.traits) {
    text += fmt::format(" {}:{}", key, value);
  }
  for (const SignalInfo& about : kSignals) {
    text += point.values.has(about.signal) ? fmt::format(" {}={}", about.name, point.values[about.signal]) : "";
  }
  return text;
}

std::vector<std::string> describe(const std::vector<Point>& points) {
  std::vector<std::string> texts(points.size());
  std::ranges::transform(points, texts.begin(), [](const Point& point) { return describe(point); });
  return texts;
}

Result<std::vector<Point>> rest_of(Result<RecordingReader> reader) {
  if (!reader) {
    return fail(reader.error());
  }
  std::vector<Point> points;
  Point point;
  auto more = reader->next(point);
  for (; more && *more; more = reader->next(point)) {
    points.push_back(point);
  }
  return more.map([&](bool /*more*/) { return std::move(points); });
}

using NumberRange = std::pair<size_t, size_t>;

// From which number to before which the points go. Fails the test at a gap or a repeat.
NumberRange span_of(Result<RecordingReader> reader) {
  const auto points = rest_of(std::move(reader));
  EXPECT_EQ(error_of(points), "no error");
  if (!points || points->empty()) {
    return {};
  }
  const auto first = static_cast<size_t>(points->front().values[Signal::energy]);
  size_t number = first;
  EXPECT_TRUE(std::ranges::all_of(*points,
                                  [&](const Point& point) {
                                    const Point wanted = numbered(number++);
                                    return point.time == wanted.time && *point.entity == *wanted.entity &&
                                           point.values[Signal::pcie_rx_bytes] == wanted.values[Signal::pcie_rx_bytes];
                                  }))
      << "before point " << number;
  return {first, number};
}

std::string compressed(const std::string& payload) {
  std::string bytes(ZSTD_compressBound(payload.size()), '\0');
  bytes.resize(ZSTD_compress(bytes.data(), bytes.size(), payload.data(), payload.size(), 1));
  return bytes;
}

// Two points of a host, with the same two numbers under each name.
std::string payload_with(std::initializer_list<const char*> signals) {
  Packer out;
  for (const char* text : {"host", "n1", "", "", ""}) {
    out.text(text);
  }
  out.number(0);
  out.number(2);
  out.sequence(std::vector<int64_t>{1000, 2000});
  for (const char* signal : signals) {
    out.text(signal);
    out.number(1);
    out.sequence(std::vector<int64_t>{1, 1});
    out.sequence(std::vector<int64_t>{80, 160});
  }
  return out.bytes;
}

class Recording : public testing::Test {
 protected:
  const TempTree tree;
  const std::string path = tree.root().path("data/history.db");
  const Recorder::Settings history{.path = path, .appends = true, .may_wait = true};

  static std::string record(const Recorder::Settings& settings, size_t from, size_t to) {
    Recorder recorder(settings);
    take_numbered(recorder, from, to);
    return error_of(recorder.close(kPatience));
  }

  [[nodiscard]] NumberRange span() const { return span_of(RecordingReader::open(path)); }
  [[nodiscard]] std::string bytes() const { return read_file(path).value(); }
  [[nodiscard]] std::vector<std::string> files() const { return (tree.root() / "data").list(); }
  [[nodiscard]] Database connect() const { return Database::open(path, kPatience).value(); }
  void change(const char* statements) const { ASSERT_EQ(error_of(connect().script(statements)), "no error"); }

  void wait_for_points(size_t end) const {
    const double time = numbered(end - 1).time;
    const auto is_there = [&] {
      auto reader = RecordingReader::open(path, time);
      Point point;
      return reader && reader->next(point).value_or(false);
    };
    for (const auto deadline = Clock::now() + kPatience; !is_there();) {
      ASSERT_LT(Clock::now(), deadline);
      std::this_thread::sleep_for(20ms);
    }
  }
};

TEST_F(Recording, IsOneFileInANewFolderWithItsNotes) {
  const mode_t mask = umask(007);
  Recorder recorder({.path = path, .may_wait = true});
  recorder.note("command", "python train.py");
  recorder.note("exit_status", "");
  take_numbered(recorder, 0, 20000);
  recorder.note("exit_status", "1");
  EXPECT_EQ(error_of(recorder.close(kPatience)), "no error");
  umask(mask);
  EXPECT_THAT(files(), ElementsAre("history.db"));
  EXPECT_EQ(fs::status(path).permissions(), fs::perms{0640});
  EXPECT_TRUE(starts_like_recording(bytes()));
  EXPECT_FALSE(starts_like_recording("SQLite format 3 is a format"));
  EXPECT_EQ(span(), NumberRange(0, 20000));
  EXPECT_THAT(RecordingReader::open(path)->notes(),
              ElementsAre(testing::Pair("command", "python train.py"), testing::Pair("exit_status", "1")));
  EXPECT_LT(bytes().size(), 2 * 20000 * 3);
}

TEST_F(Recording, ReadsASpanOfTimeAndTellsItsProgress) {
  ASSERT_EQ(record(history, 0, 20000), "no error");
  EXPECT_EQ(span_of(RecordingReader::open(path, kRecordingStart + 2000, kRecordingStart + 3000)),
            NumberRange(8000, 12001));
  EXPECT_EQ(span_of(RecordingReader::open(path, kRecordingStart + 9000)), NumberRange());
  EXPECT_EQ(span_of(RecordingReader::open(path, -1e300, 1e300)), NumberRange(0, 20000));
  auto reader = RecordingReader::open(path, kRecordingStart + 2000, kRecordingStart + 3000).value();
  for (Point point; reader.next(point).value();) {
    ASSERT_NEAR(reader.progress(), (point.time - kRecordingStart - 2000) / 1000, 1e-9);
  }
}

TEST_F(Recording, HandsOutOneObjectWhileAnEntityStaysTheSame) {
  Recorder recorder(history);
  for (int second = 0; second < 10000; ++second) {
    recorder.observe({kRecordingStart + second, gpu(0, second < 9000 ? "first" : "second")});
  }
  ASSERT_EQ(error_of(recorder.close(kPatience)), "no error");
  const auto points = rest_of(RecordingReader::open(path)).value();
  ASSERT_EQ(points.size(), 10000);
  EXPECT_EQ(points[0].entity, points[8999].entity);
  EXPECT_EQ(points[9000].entity->workload, "second");
}

TEST_F(Recording, RoundsToTheSignalsDecimalsAndCountsPointsItCannotPlace) {
  Recorder recorder(history);
  Point point{1.0004, gpu(0)};
  point.values[Signal::power] = 70.12351;
  recorder.observe(point);
  point.values[Signal::power] = 1e300;
  recorder.observe(point);
  recorder.observe({kUnknown, gpu(0)});
  recorder.observe({1e300, gpu(0)});
  recorder.observe({1, nullptr});
  EXPECT_THAT(error_of(recorder.close(kPatience)), HasSubstr("dropped 3 points without an entity or a valid time"));
  EXPECT_THAT(describe(rest_of(RecordingReader::open(path)).value()),
              ElementsAre("1 gpu/n1/0/H100/ DCGM_FI_DEV_POWER_USAGE=70.124",
                          "1 gpu/n1/0/H100/ DCGM_FI_DEV_POWER_USAGE=1e+300"));
}

// Times repeat and go back, entities change, and values are absent, exact at their decimals, or huge.
std::vector<Point> random_points(uint64_t seed, size_t count) {
  std::mt19937_64 random(seed);
  const uint64_t oddness = 1 + (random() % 200);
  const auto seldom = [&] { return random() % oddness == 0; };
  std::vector<Point> points;
  for (auto time = static_cast<int64_t>(random() >> 22U) - 1000; points.size() < count;) {
    time += seldom() ? -500 : static_cast<int64_t>(random() % 3) * 100;
    Entity entity{static_cast<EntityKind>(random() % 4), "n1", seldom() ? std::string("/\0\xff", 3) : ""};
    if (seldom()) {
      entity.traits["rival"] = std::to_string(random());
    }
    Point point{static_cast<double>(time) / 1000, std::make_shared<const Entity>(entity)};
    for (uint64_t left = random() % 6; left > 0; --left) {
      const SignalInfo& about = kSignals.at((seed + (random() % 8)) % kSignals.size());
      const int64_t whole = static_cast<int64_t>(random()) >> (15 + (random() % 49));
      const auto huge = std::bit_cast<double>(random() | (uint64_t{0x7c} << 56U));
      point.values[about.signal] =
          seldom() ? (seldom() ? -HUGE_VAL : huge) : static_cast<double>(whole) / std::pow(10.0, about.decimals);
    }
    points.push_back(point);
  }
  return points;
}

TEST_F(Recording, AnyPointsComeBack) {
  EXPECT_TRUE(holds([&](uint64_t seed) {
    std::vector<Point> points = random_points(seed, seed % 32 == 1 ? 2000 : seed % 60);
    fs::remove(path);
    Recorder recorder(history);
    for (const Point& point : points) {
      recorder.observe(point);
    }
    RC_ASSERT(error_of(recorder.close(kPatience)) == "no error");
    std::ranges::stable_sort(
        points, {}, [](const Point& point) { return std::tie(point.time, point.entity->kind, point.entity->name); });
    RC_ASSERT(describe(rest_of(RecordingReader::open(path)).value()) == describe(points));
  }));
}

TEST(RecordingChunk, AnySequenceComesBack) {
  EXPECT_TRUE(holds([](std::vector<int64_t> values, bool extremes) {
    values.push_back(extremes ? INT64_MIN : 0);
    values.push_back(extremes ? INT64_MAX : INT64_MIN);
    Packer out;
    out.sequence(values);
    Unpacker in(out.bytes);
    RC_ASSERT(in.sequence(values.size()) == values);
    RC_ASSERT(in.is_valid() && in.at_end());
  }));
}

TEST(RecordingChunk, PassesOverUnknownSignals) {
  const Chunk chunk = ChunkCodec::decode(compressed(payload_with({"host_of_the_future", "host_cpus"}))).value();
  EXPECT_EQ(describe({2, chunk.entity, chunk.values_at(1)}), "2 host/n1/// host_cpus=16");
}

TEST(RecordingChunk, DamageGivesAnErrorOrChangesNothing) {
  ChunkCodec codec;
  Chunk chunk{.entity = gpu(0)};
  for (size_t number = 0; number < 400; ++number) {
    chunk.add(static_cast<int64_t>(number), numbered(number).values);
  }
  const std::string whole = codec.encode(chunk).value();
  EXPECT_TRUE(holds([&](uint64_t seed) {
    std::mt19937_64 random(seed);
    std::string damaged = whole;
    damaged[random() % (seed % 2 == 0 ? 16 : whole.size())] = static_cast<char>(random());
    if (const auto decoded = ChunkCodec::decode(damaged)) {
      RC_ASSERT(codec.encode(*decoded).value() == whole);
    }
    RC_ASSERT(!ChunkCodec::decode(whole.substr(0, random() % whole.size())));
  }));
  EXPECT_EQ(error_of(ChunkCodec::decode(compressed(std::string(9 << 20, '\0')))), "a chunk has a bad header");
}

TEST(RecordingChunk, DamageBehindAGoodChecksumStaysWithinBounds) {
  EXPECT_TRUE(holds([&](uint64_t seed) {
    std::mt19937_64 random(seed);
    std::string payload = payload_with({"host_cpus", "host_cpu_busy"});
    payload.replace(random() % payload.size(), random() % 2, 1 + (random() % 10), static_cast<char>(random()));
    if (const auto chunk = ChunkCodec::decode(compressed(payload))) {
      RC_ASSERT(chunk->times.size() <= Chunk::kMostPoints && std::ranges::is_sorted(chunk->times));
      for (const Chunk::Column& column : chunk->columns) {
        RC_ASSERT(column.values.size() == chunk->times.size());
      }
    }
  }));
}

TEST_F(Recording, OnlyAHistoryIsAppendedTo) {
  ASSERT_EQ(record(history, 0, 10), "no error");
  EXPECT_EQ(record({.path = path}, 10, 20), path + ": cannot create it: File exists");
  EXPECT_EQ(record(history, 10, 30), "no error");
  EXPECT_EQ(span(), NumberRange(0, 30));
}

TEST_F(Recording, RefusesNewerAndForeignFilesUntouched) {
  const auto refuses = [&](const char* why) {
    tree.write("data/history.db-journal", "SQLite would roll this back");
    const std::string before = bytes();
    EXPECT_THAT(error_of(RecordingReader::open(path)), HasSubstr(why));
    EXPECT_THAT(record(history, 10, 20), HasSubstr(why));
    EXPECT_EQ(bytes(), before);
    EXPECT_THAT(files(), ElementsAre("history.db", "history.db-journal"));
    tree.remove("data/history.db-journal");
  };
  ASSERT_EQ(record(history, 0, 10), "no error");
  change("PRAGMA user_version = 3");
  refuses("a newer gpusleuth wrote it, in format 3");
  change("PRAGMA user_version = 1; PRAGMA application_id = 0");
  refuses("not a gpusleuth recording");
  tree.write("data/history.db", "timestamp,gpu\n");
  refuses("not a gpusleuth recording");
}

TEST_F(Recording, SaysWhyAPathIsOfNoUse) {
  EXPECT_EQ(error_of(RecordingReader::open(path)), path + ": cannot open: No such file or directory");
  tree.write("data", "a file");
  EXPECT_THAT(record(history, 0, 10000), HasSubstr("cannot create its folder"));
  EXPECT_THAT(record({.path = tree.root().path(), .appends = true}, 0, 1), HasSubstr("not a regular file"));
}

TEST_F(Recording, ADamagedHistoryIsKeptAsideAndANewOneBegun) {
  const std::vector<std::function<void()>> harms{
      [&] { fs::resize_file(path, bytes().size() / 2); },
      [&] { tree.write("data/history.db", bytes().replace(0, 4096, 4096, '\0')); },
      [&] { tree.write("data/history.db", bytes().replace(16384, 8192, 8192, 'x')); },
      [&] { change("DROP TABLE tails"); },
      [&] { change("INSERT INTO tails VALUES (1, 'gpu/n1/0', 0, 0, 'rubbish')"); },
  };
  for (size_t number = 0; const auto& harm : harms) {
    fs::remove(path);
    ASSERT_EQ(record(history, 0, 9000), "no error");
    harm();
    const std::string damaged = bytes();
    EXPECT_THAT(error_of(rest_of(RecordingReader::open(path))), HasSubstr(": damaged: "));
    EXPECT_EQ(record(history, 9000, 9100), "no error");
    EXPECT_EQ(span(), NumberRange(9000, 9100));
    EXPECT_TRUE(read_file(fmt::format("{}.damaged-{}", path, ++number)).value_or("") == damaged) << number;
  }
}

TEST_F(Recording, AReaderCanGoOnAfterADamagedChunk) {
  ASSERT_EQ(record(history, 0, 4), "no error");
  change("UPDATE chunks SET data = substr(data, 1, 40) WHERE entity = 'gpu/n1/0'");
  auto reader = RecordingReader::open(path);
  Point point;
  EXPECT_THAT(error_of(reader->next(point)), HasSubstr("damaged: a chunk does not decompress"));
  EXPECT_EQ(span_of(std::move(reader)), NumberRange(1, 4));
}

TEST_F(Recording, StaysWithinMostBytes) {
  Recorder::Settings settings = history;
  settings.most_bytes = 100'000;
  ASSERT_EQ(record(history, 0, 40000), "no error");
  ASSERT_GT(bytes().size(), 150'000);
  for (size_t from = 40000; from < 100000; from += 20000) {
    ASSERT_EQ(record(settings, from, from + 20000), "no error");
    EXPECT_THAT(bytes().size(), testing::AllOf(testing::Gt(80'000), testing::Le(100'000)));
    EXPECT_EQ(span_of(RecordingReader::open(path, numbered(from + 15000).time)),
              NumberRange(from + 15000, from + 20000));
    EXPECT_EQ(span_of(RecordingReader::open(path, {}, numbered(from - 10000).time)), NumberRange());
  }
}

TEST_F(Recording, ForgetsWhatIsOlderThanMostSeconds) {
  Recorder::Settings settings = history;
  settings.most_seconds = 900;
  ASSERT_EQ(record(settings, 0, 2000), "no error");
  ASSERT_EQ(record(settings, 2000, 4000), "no error");
  EXPECT_EQ(span(), NumberRange(0, 4000));
  ASSERT_EQ(record(settings, 4000, 6000), "no error");
  EXPECT_EQ(span(), NumberRange(2000, 6000));
}

TEST_F(Recording, OutlivesAClockThatLeapsAheadForAWhile) {
  constexpr size_t kLeap = 4'000'000;
  Recorder::Settings settings = history;
  settings.most_seconds = 900;
  const auto before_the_leap = [&] { return span_of(RecordingReader::open(path, {}, numbered(kLeap / 2).time)); };
  ASSERT_EQ(record(settings, 0, 2000), "no error");
  ASSERT_EQ(record(settings, kLeap, kLeap + 100), "no error");
  ASSERT_EQ(record(settings, 2000, 3000), "no error");
  EXPECT_EQ(before_the_leap(), NumberRange(0, 3000));
  ASSERT_EQ(record(settings, kLeap + 100, kLeap + 1000), "no error");
  EXPECT_EQ(before_the_leap(), NumberRange());
}

TEST_F(Recording, AnOpenReaderNeitherStopsTheWriterNorSeesItMerge) {
  ASSERT_EQ(record(history, 0, 6000), "no error");
  Recorder recorder(history);
  take_numbered(recorder, 6000, 6010);
  wait_for_points(6010);  // so few that only time commits them
  ASSERT_GT(connect().number("SELECT count(*) FROM tails").value(), 0);
  auto reader = RecordingReader::open(path);
  Point point;
  ASSERT_TRUE(reader->next(point).value());
  take_numbered(recorder, 6010, 12000);
  EXPECT_EQ(error_of(recorder.close(kPatience)), "no error");
  EXPECT_EQ(span_of(std::move(reader)), NumberRange(1, 6010));
  EXPECT_EQ(span(), NumberRange(0, 12000));
}

TEST_F(Recording, CountsWhatAStalledDiskMakesItDropAndGivesUpOnIt) {
  ASSERT_EQ(record(history, 0, 0), "no error");
  Database holder = connect();
  ASSERT_TRUE(holder.script("BEGIN EXCLUSIVE"));
  Recorder recorder({.path = path, .appends = true});
  take_numbered(recorder, 0, 5000);
  EXPECT_THAT(error_of(recorder.close(10ms)), HasSubstr("the disk does not answer"));
  holder = {};
  EXPECT_THAT(error_of(recorder.close(kPatience)), HasSubstr("dropped 904 points"));
  EXPECT_EQ(span(), NumberRange(0, 4096));
}

TEST_F(Recording, SurvivesKillsAtAnyMoment) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  size_t kept = 0;
  for (unsigned round = 0; round < 30; ++round) {
    if (round < 10) {
      fs::remove(path);  // these kills come while the file is being made
      kept = 0;
    }
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      record(history, kept, kept + 50'000);
      _exit(1);
    }
    if (round % 10 == 9) {
      wait_for_points(++kept);
    }
    std::this_thread::sleep_for(std::chrono::microseconds(random() % (round < 10 ? 5'000 : 60'000)));
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    if (fs::exists(path)) {
      const NumberRange found = span();
      ASSERT_EQ(found.first, 0);
      ASSERT_GE(found.second, kept);
      kept = found.second;
    }
  }
  EXPECT_EQ(record(history, kept, kept + 10), "no error");
  EXPECT_EQ(span(), NumberRange(0, kept + 10));
  EXPECT_THAT(files(), ElementsAre("history.db"));
}

TEST_F(Recording, AFullDiskStopsItWithOneMessageAndKeepsWhatWasWritten) {
  const auto fill = [&] {
    const rlimit limit{200'000, 200'000};
    setrlimit(RLIMIT_FSIZE, &limit);
    _exit(contains(record(history, 0, 200'000), "File too large") ? 0 : 1);
  };
  EXPECT_EXIT(fill(), testing::ExitedWithCode(0), "^error: recording stops: [^\n]*: File too large\n$");
  EXPECT_EQ(span().first, 0);
  EXPECT_GT(span().second, 10000);
  EXPECT_EQ(error_of(connect().script("PRAGMA max_page_count = 1; INSERT INTO notes VALUES ('', zeroblob(99999))")),
            "the disk is full");
}

TEST_F(Recording, AReadOnlyDiskStopsItAndCanStillBeRead) {
  ASSERT_EQ(record(history, 0, 10), "no error");
  fs::permissions(tree.root().path(), fs::perms{0755});
  fs::permissions(tree.root().path("data"), fs::perms{0755});
  fs::permissions(path, fs::perms{0444});
  const auto try_both = [&] {
    constexpr uid_t kNobody = 65534;
    const bool is_bound = geteuid() != 0 || setuid(kNobody) == 0;
    _exit(is_bound && contains(record(history, 10, 20), "read-only") && span() == NumberRange(0, 10) ? 0 : 1);
  };
  EXPECT_EXIT(try_both(), testing::ExitedWithCode(0), "^error: recording stops: [^\n]*read-only\n$");
}

TEST_F(Recording, ReadsVersionOne) {
  const std::string fixture = read_file(FIXTURES "/recording-1.db").value();
  tree.write("data/history.db", fixture);
  std::vector<std::string> wanted{
      "1774999998.5 host/n1/// host_cpus=64 host_cpu_busy=0.1234",
      "1774999998.5 disk/n1/sda// disk_type:SSD mounts:/, /data",
      "1774999999 job/n1/// job_steps=1e+300 job_cores=-1.5",
      "1774999999.001 job/n1/// job_steps=7",
  };
  for (size_t number = 0; number < 1208; ++number) {  // the last 8 are in tails
    wanted.push_back(describe(numbered(number)));
  }
  EXPECT_EQ(describe(rest_of(RecordingReader::open(path)).value()), wanted);
  EXPECT_THAT(RecordingReader::open(path)->notes(), ElementsAre(testing::Pair("command", "python train.py")));
  EXPECT_TRUE(bytes() == fixture);
  EXPECT_EQ(record(history, 1208, 1300), "no error");
  EXPECT_EQ(span_of(RecordingReader::open(path, kRecordingStart)), NumberRange(0, 1300));
}

}  // namespace
}  // namespace gpusleuth
