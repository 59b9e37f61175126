// A job's log, from its bytes to its first cause. tests/fixtures/doctor/jobs.txt has a case of each kind of failure.

#include <gmock/gmock.h>

#include <random>

#include "base/strings/phrase_finder.hpp"
#include "base/strings/shape_cache.hpp"
#include "doctor_support.hpp"
#include "formats/joblog/signature_match.hpp"
#include "formats/paste/host_grouping.hpp"
#include "formats/paste/reader.hpp"
#include "model/jobs/job_log.hpp"
#include "outputs/reports/report.hpp"

namespace gpusleuth {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

using Files = std::vector<std::pair<std::string, std::string>>;

std::vector<Facts> read_files(const Files& files) {
  constexpr size_t kPiece = 65536;
  std::vector<paste::ParsedFile> parsed;
  for (const auto& [name, text] : files) {
    paste::Reader reader(name, kNow);
    for (size_t at = 0; at < text.size(); at += kPiece) {
      EXPECT_TRUE(reader.feed(std::string_view(text).substr(at, kPiece)));
    }
    parsed.push_back(reader.finish());
  }
  return paste::group_by_host(std::move(parsed));
}

Report judge_files(const Files& files) { return diagnose_facts(read_files(files)); }
Finding cause_in(const std::string& text) { return judge_files({{"job.log", text}}).findings.at(0); }
std::string place_in(const std::string& text) { return cause_in(text).location.value_or(CodeLocation()).to_text(); }

std::string crash(std::string_view exception, std::string_view prefix = "", std::string_view script = "fit.py") {
  return fmt::format(
      "{0}Traceback (most recent call last):\n{0}  File \"{1}\", line 9, in <module>\n{0}    main()\n"
      "{0}  File \"{1}\", line 5, in main\n{0}    step()\n"
      "{0}  File \"/env/lib/python3.11/site-packages/torch/nn.py\", line 77, in forward\n{0}    run()\n{0}{2}\n",
      prefix, script, exception);
}

std::string steps(int count) {
  std::string text;
  for (int step = 0; step < count; ++step) {
    text += fmt::format("step {} loss 1.5\n", step);
  }
  return text;
}

std::string torchrun_summary(int rank, int status) {
  return fmt::format(
      "E0304 10:00:00.000000 7 api.py:874] failed (exitcode: {1}) local_rank: 1 (pid: 9) of binary: python\n"
      "Traceback (most recent call last):\n  File \"/env/bin/torchrun\", line 8, in <module>\n"
      "torch.distributed.elastic.multiprocessing.errors.ChildFailedError:\n"
      "Root Cause (first observed failure):\n[0]:\n  host      : n2.example.org\n"
      "  rank      : {0} (local_rank: 1)\n  exitcode  : {1} (pid: 9)\n",
      rank, status);
}

TEST(PhraseFinder, FindsWhatAPlainSearchFinds) {
  const std::vector<std::string_view> phrases{"aabbab", "abababa", "bbbbbbbbb", "baabbabb"};
  const PhraseFinder finder(phrases);
  std::mt19937 chance(phrases.size());
  for (size_t size = 0; size < 300; ++size) {
    std::string text(size, ' ');
    std::ranges::generate(text, [&] { return "abb"[chance() % 3]; });
    std::multiset<std::pair<size_t, size_t>> found;
    finder.find_all(text, [&](size_t phrase, size_t offset) {
      found.emplace(phrase, offset);
      return true;
    });
    std::multiset<std::pair<size_t, size_t>> expected;
    for (size_t phrase = 0; phrase < phrases.size(); ++phrase) {
      for (size_t at = text.find(phrases[phrase]); at != std::string::npos; at = text.find(phrases[phrase], at + 1)) {
        expected.emplace(phrase, at);
      }
    }
    EXPECT_EQ(found, expected) << text;
  }
}

TEST(ShapeCache, TellsTextsApartByEverythingButTheirDigits) {
  for (size_t size = 1; size < 50; ++size) {
    const std::string text(size, '4');
    std::set<uint64_t> hashes{hash_shape(text), hash_shape(text + "4")};
    for (size_t at = 0; at < size; ++at) {
      std::string other = text;
      for (const char digit : {'0', '9'}) {
        other[at] = digit;
        EXPECT_EQ(hash_shape(other), hash_shape(text));
      }
      for (const char neighbour : {'/', ':', '\xb4'}) {
        other[at] = neighbour;
        EXPECT_TRUE(hashes.insert(hash_shape(other)).second) << other;
      }
    }
  }
  ShapeCache<std::string> first_of_shape;
  const auto copy = [](std::string_view text) { return std::string(text); };
  EXPECT_EQ(first_of_shape.get("rank 12", copy), "rank 12");
  EXPECT_EQ(first_of_shape.get("rank 34", copy), "rank 12");
  EXPECT_EQ(first_of_shape.get("rank 5", copy), "rank 5");
}

TEST(LogSignatures, AreWellFormedAndNoneIsHiddenByAnEarlierOne) {
  for (const LogSignature& signature : log_signatures()) {
    EXPECT_EQ(Pattern::problem_with(signature.pattern), "") << signature.phrases;
    for (const std::string_view phrase : split(signature.phrases, '|')) {
      const auto match = joblog::match_signature(phrase, true);
      EXPECT_TRUE(!signature.pattern.empty() || (match && match->signature == &signature)) << phrase;
    }
    if (signature.id == FindingId::app_cuda_mismatch || signature.id == FindingId::app_hidden_gpus) {
      EXPECT_THAT(std::string(signature.action), Not(HasSubstr("eplace")));
    }
  }
}

TEST(Tracebacks, GiveTheUsersInnermostLineBehindAnyPrefix) {
  for (const std::string_view prefix :
       {"", "[rank2]: ", "[default0]:[rank2]: ", "(VllmWorker rank=2 pid=7) ERROR 03-04 10:00:00 [core.py:5] ",
        "\x1b[36m(Trainer pid=7, ip=192.0.2.1)\x1b[0m ", "trainer-1  | ", "<our own logger 17> ", "2: "}) {
    const Finding cause = cause_in(crash("ValueError: bad shape", prefix));
    EXPECT_EQ(cause.summary, "ValueError: bad shape") << prefix;
    EXPECT_EQ(cause.location, (CodeLocation{"fit.py", 5, "main"})) << prefix;
    EXPECT_EQ(cause.ranks, contains(prefix, "rank") || prefix == "2: " ? std::vector{2U} : std::vector<unsigned>())
        << prefix;
    EXPECT_EQ(cause.blame, Blame::code);
    EXPECT_EQ(cause.retry_can_help, false);
  }
}

TEST(Tracebacks, ThatAreCutOffSayNothingOfARetryOrOfWhoseFaultItIs) {
  const Finding cause = cause_in(
      "Traceback (most recent call last):\n  File \"fit.py\", line 9, in <module>\n    main()\n"
      "  File \"fit.py\", line 5, in main\n    step()\n");
  EXPECT_EQ(cause.id, FindingId::job_exception);
  EXPECT_EQ(cause.severity, Severity::warning);
  EXPECT_EQ(cause.location, (CodeLocation{"fit.py", 5, "main"}));
  EXPECT_EQ(cause.retry_can_help, std::nullopt);
  EXPECT_EQ(cause.blame, Blame::either);
  EXPECT_THAT(cause.action, HasSubstr("complete output"));
}

TEST(Tracebacks, NeedNoHeaderNoMessageAndNoUsualName) {
  for (const std::string exception :
       {"AssertionError", "bdb.BdbQuit", "socket.timeout: timed out", "Overheated: 90 C"}) {
    EXPECT_EQ(cause_in(crash(exception)).summary, exception);
  }
  EXPECT_EQ(place_in("  File \"a.py\", line 3, in <module>\n    f()\nBadConfig\n"), "a.py:3 in <module>");
  EXPECT_EQ(place_in("  File \"a.py\", line 3\n    x = = 1\n        ^\nSyntaxError: invalid syntax\n"), "a.py:3");
  EXPECT_EQ(place_in("Traceback (most recent call last):\n  File \"a.py\", line 3, in <module>\n"),
            "a.py:3 in <module>");
}

TEST(Tracebacks, OfRichIPythonAndFaulthandlerAreRead) {
  EXPECT_EQ(place_in("╭─── Traceback (most recent call last) ───╮\n│ /work/fit.py:8 in main     │\n"
                     "│ ❱ 8 │ raise KeyError(k)  │\n╰──────╯\nKeyError: 'a'\n"),
            "/work/fit.py:8 in main");
  EXPECT_EQ(place_in("KeyError      Traceback (most recent call last)\nCell In[3], line 2\n----> 2 f()\n\n"
                     "File ~/lab/net.py:14, in f()\n---> 14 d['a']\n\nKeyError: 'a'\n"),
            "~/lab/net.py:14 in f");
  EXPECT_EQ(place_in("Fatal Python error: Segmentation fault\n\nCurrent thread 0x01 (most recent call first):\n"
                     "  File \"/work/op.py\", line 4 in call\n  File \"/work/fit.py\", line 9 in <module>\n"),
            "/work/op.py:4 in call");
}

TEST(Tracebacks, AreReadWhenWrappedGroupedOrInDockersRecords) {
  const Finding wrapped = cause_in(
      "╭─── Traceback (most recent call last) ───╮\n│ /work/mod │\n│ el.py:33 in forward │\n│      │\n"
      "│ /env/site-packages/torch/li │\n│ near.py:5 in forward │\n╰──────╯\n"
      "OutOfMemoryError: CUDA out of memory. Tried to allocate 64.00 MiB (GPU 0; 24.00\n"
      "GiB total capacity; 23.00 GiB already allocated; 40.00 MiB free; 23.10 GiB\nreserved in total by PyTorch)\n");
  EXPECT_EQ(wrapped.location, (CodeLocation{"/work/model.py", 33, "forward"}));
  EXPECT_THAT(wrapped.summary, HasSubstr("fill 23.0 GiB of the GPU's 24.0 GiB"));
  EXPECT_EQ(
      cause_in(crash("ExceptionGroup: errors in a TaskGroup", "  | ") + crash("ZeroDivisionError: by zero", "    | "))
          .summary,
      "ZeroDivisionError: by zero");
  const std::string records = R"({"log":"  File \"a.py\", line 4, in <module>\n","stream":"stderr"})"
                              "\n"
                              R"({"log":"KeyError: 1\n","stream":"stderr"})";
  EXPECT_EQ(place_in(records), "a.py:4 in <module>");
}

TEST(Tracebacks, OfRanksThatPrintAtOnceGiveTheInnermostLine) {
  const std::string header = "Traceback (most recent call last):\n";
  const std::string outer = "  File \"fit.py\", line 9, in <module>\n";
  const std::string inner = "  File \"net.py\", line 4, in forward\n";
  EXPECT_EQ(place_in(header + header + outer + inner + outer + "KeyError: 1\n" + inner + "KeyError: 1\n"),
            "net.py:4 in forward");
}

TEST(Tracebacks, AreFoundWhenGluedToABarOrToAnotherRank) {
  const Finding cause =
      cause_in(" 10%|#  | 1/10 [00:01<00:09]\r 20%|## | 2/10 [00:02<00:08]" + crash("KeyError: 'x'", "[rank5]: "));
  EXPECT_THAT(cause.ranks, ElementsAre(5));
  EXPECT_EQ(cause.evidence.at(0).line, 8U);
  EXPECT_THAT(cause_in("[rank0]: step 4[rank1]: torch.OutOfMemoryError: CUDA out of memory.\n").ranks, ElementsAre(1));
}

TEST(Tracebacks, OfALoadersWorkerLeadIntoTheDataSet) {
  const Finding cause = cause_in(crash("KeyError: Caught KeyError in DataLoader worker process 0.") +
                                 "Original Traceback (most recent call last):\n"
                                 "  File \"data.py\", line 31, in __getitem__\n    row['y']\nKeyError: 'y'\n");
  EXPECT_EQ(cause.summary, "KeyError: 'y'");
  EXPECT_EQ(cause.location->file, "data.py");
}

TEST(Tracebacks, AfterAHarmlessLineStillCount) {
  EXPECT_EQ(cause_in("E cuda_dnn.cc:1] Unable to register cuDNN factory\n" + crash("KeyError: 1")).severity,
            Severity::warning);
}

TEST(FirstCause, IsNotTheVictimThatTheLauncherNames) {
  const Report report =
      judge_files({{"job.log", crash("RuntimeError: [gloo/pair.cc:5] Connection closed by peer", "[rank0]: ") +
                                   crash("KeyError: 'x'", "[rank9]: ") + torchrun_summary(0, 1)}});
  EXPECT_EQ(report.findings.at(0).summary, "KeyError: 'x'");
  EXPECT_THAT(report.findings.at(0).ranks, ElementsAre(9));
}

TEST(FirstCause, OfASilentRankComesFromTheLauncher) {
  const Finding cause =
      cause_in(crash("RuntimeError: Connection reset by peer", "[rank0]: ") + torchrun_summary(9, -11));
  EXPECT_EQ(cause.summary, "the job was killed by SIGSEGV");
  EXPECT_THAT(cause.ranks, ElementsAre(9));
  EXPECT_EQ(cause.host, "n2");
}

TEST(FirstCause, IsTheRankThatLeftWithoutAWord) {
  const Finding cause =
      cause_in(crash("RuntimeError: Connection closed by peer", "[rank0]: ") + torchrun_summary(1, 7));
  EXPECT_EQ(cause.summary, "a process of the job ended with exit status 7");
  EXPECT_THAT(cause.ranks, ElementsAre(1));
}

TEST(FirstCause, IsTheKernelsKillOnlyForASigkillOfThatTime) {
  const std::pair<std::string, std::string> kernel{
      "dmesg.txt", "[Tue Mar  4 09:59:00 2025] Out of memory: Killed process 42 (python) total-vm:9kB\n"};
  const auto first_id = [&](const std::string& log) {
    return judge_files({kernel, {"job.log", log}}).findings.at(0).id;
  };
  const auto ended = [](int status, std::string_view day) {
    std::string text = torchrun_summary(1, status);
    return text.insert(text.find("  host"), fmt::format("  time      : {}_10:00:00\n", day));
  };
  EXPECT_EQ(first_id(ended(-9, "2025-03-04")), FindingId::job_host_oom);
  EXPECT_EQ(first_id(ended(-9, "2025-06-04")), FindingId::job_killed);
  EXPECT_EQ(first_id(ended(-11, "2025-03-04")), FindingId::job_killed);
  EXPECT_FALSE(judge_files({kernel, {"job.log", steps(5)}}).suspect);
}

TEST(FirstCause, OnTheNodeTakesTheBlameIfItIsOfThatTime) {
  const auto job_of = [](std::string_view day) {
    const Report report = judge_files(
        {{"dmesg.txt", "[Tue Mar  4 09:59:00 2025] NVRM: Xid (PCI:0000:17:00): 79, pid=1\n"},
         {"job.log", crash("RuntimeError: CUDA error: an illegal memory access was encountered") +
                         fmt::format("slurmstepd: error: *** STEP 7.0 ON n1 CANCELLED AT {}T10:00:00 ***\n", day)}});
    return *std::ranges::find(report.findings, FindingId::job_cuda_error, &Finding::id);
  };
  EXPECT_EQ(job_of("2025-03-04").blame, Blame::node);
  EXPECT_EQ(job_of("2025-06-04").blame, Blame::code);
  EXPECT_EQ(job_of("2025-06-04").caused_by, "");
}

TEST(JobLogs, AreJudgedWithTheJobsOtherFiles) {
  const std::string caught =
      "Traceback (most recent call last):\n  File \"fit.py\", line 5, in upload\nOSError: down\n";
  EXPECT_TRUE(judge_files({{"fit.err", caught}, {"fit.out", steps(5)}}).suspect);
  EXPECT_FALSE(judge_files({{"fit.err", caught}, {"fit.out", steps(5) + "Training completed\n"}}).suspect);
  EXPECT_FALSE(
      judge_files({{"run/attempt_0/1/stderr.log", crash("KeyError: 1")}, {"run/attempt_1/1/stdout.log", steps(5)}})
          .suspect);
  EXPECT_EQ(marks_of(judge_files({{"lr_a.log", crash("KeyError: 1")},
                                  {"lr_b.log", steps(5) + "=>> PBS: job killed: walltime 9 exceeded limit 8\n"}})),
            (std::set<std::string>{"?job.exception", "?job.cancelled"}));
}

TEST(Attempts, OfTorchrunInOneFileAreKeptApart) {
  EXPECT_EQ(cause_in(crash("KeyError: 1", "[rank1]: ") + torchrun_summary(1, 1) + steps(2) + torchrun_summary(0, -11))
                .summary,
            "the job was killed by SIGSEGV");
}

TEST(FirstCause, IsNotRaysGuess) {
  EXPECT_EQ(cause_in(crash("ray.exceptions.ActorDiedError: The actor died unexpectedly before finishing this task.") +
                     "Potential causes: (1) The process is killed by SIGKILL by OOM killer. (2) It crashed due to "
                     "SIGSEGV.\n")
                .summary,
            "one of the job's processes died, and the log does not show why");
}

TEST(FirstCause, StandsAgainstAScriptsWordOfSuccess) {
  for (const std::string& failure : {crash("KeyError: 1"), std::string("KeyError: 1\n")}) {
    EXPECT_EQ(cause_in(failure + "Training completed\nState: COMPLETED (exit code 0)\n").severity, Severity::warning);
  }
}

TEST(FirstCause, IsFoundAcrossTheFilesOfRanks) {
  const std::string timeout = paste_of("a timeout");
  const Report report = judge_files({{"logs/rank_0.log", timeout.substr(0, timeout.find('\n') + 1)},
                                     {"logs/rank_1.log", crash("KeyError: 1")},
                                     {"logs/rank_2.log", crash("KeyError: 1")}});
  EXPECT_EQ(marks_of(report), (std::set<std::string>{"?job.exception", "<nccl.timeout"}));
  EXPECT_THAT(report.findings.at(0).ranks, ElementsAre(1, 2));
}

TEST(JobLogs, InOneFolderAreJudgedApart) {
  const Report report = judge_files(
      {{"slurm-1001.out", "srun: error: n1: task 0: Terminated\n"}, {"slurm-1002.out", crash("KeyError: 1")}});
  EXPECT_EQ(marks_of(report), (std::set<std::string>{"?job.exception", "?job.killed"}));
}

TEST(Attempts, ThatALaterOneReplacedRaiseNoAlarm) {
  const Report rerun = judge_files({{"nohup.out", crash("KeyError: 1") + steps(20)}});
  EXPECT_EQ(marks_of(rerun), std::set<std::string>{"job.exception"});
  EXPECT_EQ(rerun.verdict, Verdict::unknown);
  EXPECT_EQ(cause_in(crash("KeyError: 1") + crash("TypeError: 2")).summary, "TypeError: 2");
  EXPECT_EQ(judge_files({{"slurm-1001.out", crash("KeyError: 1") + "will restart worker group\n" + steps(20)}}).verdict,
            Verdict::unknown);
}

TEST(Attempts, AreNotTheStepsOfOneScript) {
  EXPECT_EQ(judge_files({{"slurm-1001.out", crash("KeyError: 1") + steps(20)}}).verdict, Verdict::warning);
  EXPECT_EQ(cause_in(crash("KeyError: 1") + crash("FileNotFoundError: model.pt", "", "score.py")).summary,
            "KeyError: 1");
}

TEST(JobLogs, ThatEndedWellAreHealthyUnlessAnErrorEndsTheirLog) {
  EXPECT_EQ(judge_files({{"job.log", "ERROR: a sample is missing\n" + steps(5)}}).verdict, Verdict::healthy);
  EXPECT_EQ(judge_files({{"job.log", steps(5) + "ERROR: a sample is missing\n"}}).verdict, Verdict::unknown);
  EXPECT_FALSE(
      judge_files({{"job.log", steps(5) + "Training completed\nn1:7:8 [0] NCCL WARN NCCL error at exit\n"}}).suspect);
}

TEST(JobLogs, ThatExitedWithZeroHaveNoFailure) {
  std::vector<Facts> hosts = read_files({{"output", crash("KeyError: 1")}});
  note_exit_status(hosts.at(0).jobs, 0);
  EXPECT_THAT(diagnose_facts(hosts).findings, IsEmpty());
}

Finding oom(double wanted, double free, double own, double allocated, double cached) {
  return cause_in(crash(fmt::format(
      "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {:.2f} GiB. GPU 0 has a total capacity of 80.00 "
      "GiB "
      "of which {:.2f} GiB is free. Including non-PyTorch memory, this process has {:.2f} GiB memory in use. Of the "
      "allocated memory {:.2f} GiB is allocated by PyTorch, and {:.2f} GiB is reserved by PyTorch but unallocated.",
      wanted, free, own, allocated, cached)));
}

TEST(GpuMemory, AdviceFollowsTheMessagesFigures) {
  EXPECT_THAT(oom(2, 1, 79, 77, 1).action, HasSubstr("batch size"));
  EXPECT_THAT(oom(2, 1, 79, 58, 20).action, HasSubstr("expandable_segments"));
  EXPECT_THAT(oom(30, 1, 79, 68, 10).action, HasSubstr("batch size"));
  EXPECT_THAT(oom(200, 70, 10, 9, 0).action, HasSubstr("larger than the GPU"));
  const Finding shared = oom(2, 1, 19, 18, 0);
  EXPECT_THAT(shared.summary, HasSubstr("other processes hold 60.0 GiB"));
  EXPECT_EQ(shared.retry_can_help, true);
  EXPECT_THAT(
      cause_in("RuntimeError: CUDA out of memory. Tried to allocate 20.00 MiB (GPU 0; 16.00 GiB total capacity; "
               "1.00 GiB already allocated; 10.00 MiB free; 1.10 GiB reserved in total by PyTorch)\n")
          .summary,
      HasSubstr("other processes hold 14.9 GiB"));
  EXPECT_THAT(
      cause_in("  File \"/env/site-packages/module.py\", line 9, in _apply\nRuntimeError: CUDA out of memory.\n")
          .action,
      HasSubstr("weights"));
}

// Past the first half megabyte most lines are passed over, and a bar without line feeds is longer than a line may be.
TEST(LongLogs, GiveWhatShortOnesGive) {
  for (const char end : {'\n', '\r'}) {
    std::string bars = "starting\n";
    size_t lines = 1;
    for (int step = 0; bars.size() < 5 << 20; ++step) {
      bars += fmt::format("Epoch 1:  45%|####     | {}/99999 [01:02<03:04, 3.21it/s, loss=0.5]{:150}{}", step, "", end);
      lines += end == '\n' ? 1 : 0;
    }
    const Finding cause = cause_in(bars + crash("Overheated: 90 C"));
    EXPECT_EQ(cause.summary, "Overheated: 90 C");
    EXPECT_EQ(cause.evidence.at(0).line, lines + 8);
    EXPECT_EQ(cause_in(bars + "\nstep 1 loss nan\nstep 2 loss nan\nstep 3 loss nan\n").id, FindingId::job_nan);
  }
}

// More than half a megabyte from 64 ranks on 8 hosts, so that all of the reader's shortcuts are in use.
constexpr int kNcclRounds = 3000;

std::string nccl_info(std::string_view prefix = "") {
  std::string text;
  for (int round = 0; round < kNcclRounds; ++round) {
    text += fmt::format(
        "{0}n{1}:7:8 [0] NCCL INFO Channel 00/0 : {2}[0] -> 9[1] [send] via NET/IB/0/GDRDMA\n"
        "{0}n{1}:7:8 [0] NCCL INFO AllReduce: opCount {3:x} sendbuff 0x7f{3:x}00 count 8 [nranks=64]\n"
        "{0}n{1}:7:8 [0] NCCL INFO comm 0x55{3:x} rank {2} nranks 64 cudaDev 0 - Init COMPLETE\n",
        prefix, round % 64 / 8, round % 64, round);
  }
  return text;
}

TEST(LongLogs, OfNcclCountEveryChannelAndFindWhatComesLast) {
  for (const std::string_view prefix : {"", " 3: "}) {
    const std::string last = fmt::format(
        "{0}n0:7:8 [0] NCCL INFO Channel 00/0 : 1[0] -> 9[1] [send] via NET/Socket/0\n"
        "{0}n0:7:8 [0] NCCL INFO NCCL_IB_DISABLE set by environment to 1\n"
        "{0}n0:7:8 [0] NCCL INFO NET/IB : No device found.\n",
        prefix);
    const Facts facts = read_files({{"job.log", nccl_info(prefix) + last}}).at(0);
    const NcclLog& log = facts.nccl_logs.at(0);
    EXPECT_EQ(log.transports.at("NET/IB/GDRDMA").count, kNcclRounds);
    EXPECT_EQ(log.transports.at("NET/Socket").from.line, (3U * kNcclRounds) + 1);
    EXPECT_EQ(log.messages.at(nccl_messages::kNoRdmaDevice).count, 1);
    EXPECT_EQ(log.hosts.at(63), "n7");
    EXPECT_EQ(facts.app.variables.at("NCCL_IB_DISABLE").value, "1");
  }
}

TEST(LongLogs, OfNcclAreNoSignThatTheJobWentOn) {
  EXPECT_EQ(cause_in(steps(3) + "CUDA error: out of memory\n" + nccl_info()).id, FindingId::job_gpu_oom);
}

TEST(LongLogs, GiveEveryRankThatFailedAndMaskEverySecret) {
  constexpr unsigned kRanks = 3000;
  std::string text;
  for (unsigned rank = 0; rank < kRanks; ++rank) {
    text += crash("KeyError: 1", fmt::format("[rank{}]: ", rank));
  }
  const Facts facts = read_files({{"job.log", text + "OSError: token=1234567\nEOFError: token=7654321\n"}}).at(0);
  const std::vector<LogEvent>& events = facts.jobs.logs.at(0)->events;
  EXPECT_EQ(events.at(0).ranks.size(), kRanks);
  EXPECT_EQ(events.at(0).count, kRanks);
  EXPECT_EQ(events.back().message, "EOFError: token=***");
}

TEST(LongLogs, StillGiveTheOutputOfAToolAfterAnError) {
  const std::string df = "Filesystem Size Used Avail Use% Mounted on\nshm 64M 64M 0 100% /dev/shm\n";
  const Facts facts = read_files({{"job.log", steps(40000) + crash("KeyError: 1") + df}}).at(0);
  EXPECT_EQ(value_of(facts.app.shm_bytes), 64 << 20);
}

TEST(LongLogs, StillGiveAFaultOfTheNodeAfterManyKindsOfLine) {
  std::string noise = steps(40000);
  for (int sample = 0; sample < 1300; ++sample) {
    const std::string name{static_cast<char>('a' + (sample % 26)), static_cast<char>('a' + (sample / 26 % 26)),
                           static_cast<char>('a' + (sample / 676))};
    noise += fmt::format("skipping /data/{}.jpg after OSError: image file is truncated\n{}", name, steps(2));
  }
  const std::array<std::pair<std::string, FindingId>, 4> faults{{
      {"Unable to determine the device handle for GPU0000:3B:00.0: GPU is lost.\n", FindingId::gpu_fell_off_bus},
      {"No devices were found\n", FindingId::gpu_missing},
      {"[12345.678901] nvidia-nvswitch0: SXid (PCI:0000:c1:00.0): 20034, Fatal, Link 30 LTSSM Fault Up\n",
       FindingId::gpu_sxid},
      {"cuInit err: 100\n" + steps(30) + "cuInit err: 802\n", FindingId::p2p_fabric_down},
  }};
  for (const auto& [text, id] : faults) {
    for (std::string log : {noise, noise + crash("KeyError: 1"), steps(3000)}) {
      log += text;
      EXPECT_THAT(judge_files({{"job.log", log}}).findings, testing::Contains(testing::Field(&Finding::id, id)))
          << text;
    }
  }
}

TEST(JobLogs, OfAServerWhoseLinesWereCutAreNotHealthy) {
  for (const std::string line :
       {"INFO 03-02 10:00:00 [loggers.py:257] Engine 000: Avg prompt throughput: 1500.0 tokens/s, Running: 18 re\n",
        "[2026-03-02 10:00:00 TP0] Decode batch. #running-req: 18, #token: 9000, gen throughput (token/s): 9\n"}) {
    const std::string report = report_as_json(judge_files({{"server.log", fmt::format("{0}{0}{0}", line)}}));
    EXPECT_THAT(report, HasSubstr("pass the log with whole lines"));
    EXPECT_THAT(report, testing::ContainsRegex(R"("verdict": ?"unknown")"));
  }
}

TEST(JobLogs, TellLinesApartWhoseMeaningIsInTheirDigits) {
  const auto log_of = [](const std::string& text) { return *read_files({{"job.log", text}}).at(0).jobs.logs.at(0); };
  const std::string request = "10.0.0.1 - \"POST /v1 HTTP/1.1\" ";
  EXPECT_EQ(log_of(request + "500\n" + request + "200\n" + request + "200\n" + request + "503\n").end.work_lines, 2U);
  const JobLog log = log_of("Exit Status: 0\nExit Status: 1\n");
  EXPECT_TRUE(log.events.at(0).has_role(LogSignature::Role::finish));
  EXPECT_EQ(log.events.at(1).exit_status, 1);
}

TEST(LongLogs, KeepABoundedNumberOfEvents) {
  std::string text;
  for (int error = 0; error < 2100; ++error) {
    text += "OSError: a sample is damaged\n" + steps(3);
  }
  const std::vector<Facts> hosts = read_files({{"job.log", text + crash("KeyError: 1")}});
  EXPECT_LE(hosts.at(0).jobs.logs.at(0)->events.size(), 2048U);
  EXPECT_EQ(diagnose_facts(hosts).findings.at(0).summary, "KeyError: 1");
}

TEST(JobReports, LeadWithTheLineAndHideSecrets) {
  const Report report =
      judge_files({{"job.log", crash("ValueError: bad --hf_token hf_abcdefghijklmnopqrstuvwxyz", "[rank3]: ")}});
  const std::string text = report_as_text(report, {});
  EXPECT_THAT(text, HasSubstr("the job failed at fit.py:5, on rank 3"));
  EXPECT_THAT(text, HasSubstr("A retry without a change will not help."));
  EXPECT_THAT(text + report_as_json(report) + report_as_markdown(report), Not(HasSubstr("abcdefgh")));
}

}  // namespace
}  // namespace gpusleuth
