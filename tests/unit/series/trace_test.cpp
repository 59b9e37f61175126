// Made-up traces of the PyTorch profiler, from their text to the report. All times are in microseconds.

#include "analysis/profile/name_meanings.hpp"
#include "analysis/profile/profile_report.hpp"
#include "base/text.hpp"
#include "formats/traces/torch_trace.hpp"
#include "model/profiles/profile_summary.hpp"
#include "support.hpp"

namespace gpusleuth {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr std::string_view kMatmul = "nvjet_tst_256x128";
constexpr std::string_view kAllReduce = "ncclDevKernel_AllReduce_Sum_f32";

class Trace {
 public:
  explicit Trace(unsigned rank = 0) : rank_(rank) { host("cpu_op", "aten::empty", 1, 1); }

  Trace& host(std::string_view category, std::string_view name, int start, int length, int thread = 1) {
    return add(category, name, start, length, thread, "");
  }
  Trace& python(std::string_view name, int start, int length) { return host("python_function", name, start, length); }

  // It is launched just before it starts, by a call of `call_length`.
  Trace& kernel(std::string_view name, int start, int length, int call_length = 5, int thread = 1, int blocks = 500) {
    const std::string arguments = fmt::format(R"("correlation": {}, "grid": [{}, 1, 1])", events_.size(), blocks);
    return add("cuda_runtime", "cudaLaunchKernel", start - 8, call_length, thread, arguments)
        .add(name.starts_with("Memcpy") ? "gpu_memcpy" : "kernel", name, start, length, 7, arguments);
  }

  // A call and its kernel, each with its own further arguments.
  Trace& launch(std::string_view call, std::string_view of_call, std::string_view of_kernel, int start, int length) {
    const std::string id = fmt::format(R"("correlation": {}, )", events_.size());
    return add("cuda_runtime", call, start - 8, 5, 1, id + std::string(of_call))
        .add("kernel", "k", start, length, 7, id + std::string(of_kernel));
  }

  [[nodiscard]] std::string text() const {
    return fmt::format(R"({{"distributedInfo": {{"rank": {}}}, "deviceProperties": [{{"id": 0, "numSms": 132}}],)"
                       R"( "traceEvents": [{}]}})",
                       rank_, join(events_, ",\n"));
  }

 private:
  Trace& add(std::string_view category, std::string_view name, int start, int length, int thread,
             std::string_view arguments) {
    events_.push_back(fmt::format(
        R"({{"ph": "X", "cat": "{}", "name": "{}", "pid": 0, "tid": {}, "ts": {}, "dur": {}, "args": {{{}}}}})",
        category, name, thread, start, length, arguments));
    return *this;
  }

  unsigned rank_;
  std::vector<std::string> events_;
};

Result<ParsedProfile> parse(std::string_view text, size_t piece_size = 4096) {
  TorchTraceReader reader("t.json");
  for (size_t at = 0; at < text.size(); at += piece_size) {
    reader.feed(text.substr(at, piece_size));
  }
  return std::move(reader).finish();
}

Analysis judge_traces(const std::vector<Trace>& traces) {
  SharedList<Profile> profiles;
  for (const Trace& trace : traces) {
    profiles.push_back(std::make_shared<const Profile>(parse(trace.text()).value().profile));
  }
  Analysis result;
  result.report.findings = analysis::report_profiles(profiles, "", result);
  return result;
}

std::vector<std::string> alarms_of(const Analysis& result) {
  std::vector<std::string> alarms;
  for (const Finding& finding : result.report.findings) {
    if (finding.severity > Severity::info) {
      alarms.push_back(finding.full_id() + (finding.location ? " at " + finding.location->to_text() : ""));
    }
  }
  return alarms;
}

// The GPU is idle from 10 to 20 ms.
Trace with_a_gap() {
  Trace trace;
  return trace.python("train.py(3): step", 5, 30000).kernel(kMatmul, 100, 9900).kernel(kMatmul, 20000, 10000);
}

Trace with_many_kernels(int length, int every, int call_length = 5, int blocks = 500) {
  Trace trace;
  for (int at = 0; at < 50; ++at) {
    trace.kernel(kMatmul, 100 + (at * every), length, call_length, 1, blocks);
  }
  return trace;
}

TEST(TraceReader, KeepsNanosecondsWhereverAPieceEnds) {
  const std::string text =
      "\xEF\xBB\xBF"
      R"({"traceEvents": [{"name": "k", "ph": "X", "cat": "Kernel", "pid": 3,)"
      R"( "tid": "stream 7", "ts": 1723142623531625.007, "dur": 2.5e0}]})";
  for (const size_t piece_size : {size_t{3}, size_t{7}, text.size()}) {
    const Profile profile = parse(text, piece_size).value().profile;
    ASSERT_EQ(profile.gpus.size(), 1);
    EXPECT_EQ(profile.gpus[0].index, 3);
    EXPECT_EQ(profile.gpus[0].activities[0].start, 1723142623531625007);
    EXPECT_EQ(profile.gpus[0].activities[0].end, 1723142623531627507);
    EXPECT_FALSE(profile.is_partial);
  }
}

TEST(TraceReader, GoesOnAfterDamageAndSaysSo) {
  const ParsedProfile parsed = parse(Trace().python(R"(a "quote" too)", 5, 9).kernel("k", 100, 5).text()).value();
  EXPECT_EQ(parsed.profile.gpus.size(), 1);
  EXPECT_TRUE(parsed.profile.is_partial);
  EXPECT_THAT(parsed.notes, ElementsAre(HasSubstr("damaged in 1 place")));
}

TEST(TraceReader, KeepsWhatComesBeforeACut) {
  const std::string text = with_a_gap().text();
  const ParsedProfile parsed = parse(text.substr(0, text.size() - 20)).value();
  EXPECT_EQ(parsed.profile.gpus.at(0).activities.size(), 1);
  EXPECT_THAT(parsed.notes, ElementsAre(HasSubstr("cut off")));
}

TEST(TraceReader, SaysThatASecondTraceInOneFileIsLeftOut) {
  EXPECT_THAT(parse(with_a_gap().text() + "\r\n").value().notes, IsEmpty());
  EXPECT_THAT(parse(with_a_gap().text() + Trace().text()).value().notes, ElementsAre(HasSubstr("more text follows")));
}

TEST(TraceReader, RefusesAnotherProgramsTrace) {
  EXPECT_THAT(error_of(parse(R"({"traceEvents": [{"ph": "X", "cat": "v8", "name": "a", "ts": 1, "dur": 1}]})")),
              HasSubstr("no events of the PyTorch profiler"));
}

TEST(TraceReader, ReadsUtf16WhereverAPieceEnds) {
  for (const std::string_view mark : {"", "\xFF\xFE", "\xFE\xFF"}) {
    std::string wide(mark);
    for (const char c : with_a_gap().text()) {
      wide += mark == "\xFE\xFF" ? std::string{'\0', c} : std::string{c, '\0'};
    }
    EXPECT_TRUE(starts_like_torch_trace(wide));
    const ParsedProfile parsed = parse(wide, 7).value();
    EXPECT_EQ(parsed.profile.gpus.at(0).activities.size(), 2);
    EXPECT_THAT(parsed.notes, IsEmpty());
  }
}

TEST(TraceReader, ReadsNumbersAsScriptsRewriteThem) {
  const Profile profile = parse(R"({"distributedInfo": {"rank": 3.0}, "traceEvents": [{"ph": "X", "cat": "kernel",)"
                                R"( "ts": "10.5", "dur": "2", "args": {"correlation": 7.0}}]})")
                              .value()
                              .profile;
  EXPECT_EQ(profile.rank, 3);
  EXPECT_EQ(profile.gpus.at(0).activities.at(0).end, 12500);
  EXPECT_EQ(profile.gpus.at(0).activities.at(0).correlation, 7);
}

TEST(TraceReader, DropsAKernelWhoseTimeIsDamaged) {
  std::string text = with_many_kernels(80, 100).text();
  const std::string_view time = R"("ts": 2100)";
  text.insert(text.find(time) + time.size(), "0000000");
  const ParsedProfile parsed = parse(text).value();
  EXPECT_EQ(parsed.profile.gpus.at(0).activities.size(), 49);
  EXPECT_THAT(parsed.notes, ElementsAre(HasSubstr("more than an hour from the rest")));
}

TEST(TraceReader, RefusesAnotherAccelerator) {
  EXPECT_THAT(error_of(parse(Trace().host("mtia_runtime", "runFunction", 5, 9).text())), HasSubstr("not a GPU"));
}

TEST(TraceReader, TakesRocmsGridsFromTheCallAndInBlocks) {
  const std::string_view sizes = R"("grid": [2048, 1, 1], "block": [256, 1, 1])";
  Trace trace;
  trace.launch("hipExtModuleLaunchKernel", sizes, sizes, 100, 5).launch("hipLaunchKernel", sizes, "", 200, 5);
  const std::vector<GpuActivity> kernels = parse(trace.text()).value().profile.gpus.at(0).activities;
  EXPECT_EQ(kernels.at(0).blocks, 8);
  EXPECT_EQ(kernels.at(1).blocks, 2048);
}

TEST(Trace, ComputingHidesCollectivesAndBothHideCopies) {
  Trace trace;
  trace.kernel(kMatmul, 100, 400).kernel(kAllReduce, 300, 500).kernel("Memcpy DtoD", 200, 800).kernel("k", 1100, 0);
  const ProfileSummary summary = *judge_traces({trace}).profile;
  EXPECT_EQ(summary.kernels, 3);
  EXPECT_NEAR(summary.shares->compute, 0.4, 1e-9);
  EXPECT_NEAR(summary.shares->comm, 0.3, 1e-9);
  EXPECT_NEAR(summary.shares->copy, 0.2, 1e-9);
  EXPECT_NEAR(summary.shares->idle, 0.1, 1e-9);
}

TEST(Trace, AGapIsChargedToWhatTheHostWasDoing) {
  for (const auto& [frame, id] : std::map<std::string, std::string>{
           {"torch/utils/data/dataloader.py(720): __next__", "code.input"},
           {"torch/serialization.py(945): save", "code.checkpoint"},
           {"<built-in function collect>", "code.gc"},
           {"torch/cuda/memory.py(212): empty_cache", "code.allocator"},
           {"torch/_dynamo/convert_frame.py(700): _compile", "code.compile"},
           {"requests/sessions.py(500): request", "code.network"},
           {"traceback.py(220): format_stack", "code.debug"},
           {"torch/utils/checkpoint.py(300): checkpoint", "code.host"},
           {"re/__init__.py(164): match", "code.host"},
       }) {
    EXPECT_THAT(alarms_of(judge_traces({with_a_gap().python(frame, 9000, 10900)})),
                ElementsAre(id + " at train.py:3 in step"));
  }
}

TEST(Trace, WhatTheHostDoesBesideABusyGpuIsInnocent) {
  Trace trace;
  trace.kernel(kMatmul, 100, 20000).python("torch/serialization.py(945): save", 200, 19000).kernel(kMatmul, 20200, 900);
  const Analysis result = judge_traces({trace});
  EXPECT_THAT(alarms_of(result), IsEmpty());
  EXPECT_THAT(result.report.findings.at(0).summary, HasSubstr("the trace shows no large loss"));
}

TEST(Trace, TheProfilersOwnTimeIsNobodysFault) {
  EXPECT_THAT(alarms_of(judge_traces({with_a_gap().python("torch/profiler/profiler.py(800): step", 9000, 10900)})),
              IsEmpty());
}

TEST(Trace, ARangeOutlastsTheCallThatOpensIt) {
  Trace trace = with_a_gap();
  trace.python("hooks.py(5): begin", 9000, 100).host("user_annotation", "enumerate(DataLoader)#_X", 9050, 10900);
  EXPECT_THAT(alarms_of(judge_traces({trace})), ElementsAre("code.input at train.py:3 in step"));
}

TEST(Trace, AutogradsThreadWorksForTheMainOne) {
  Trace trace;
  trace.python("train.py(3): step", 5, 30000).host("cpu_op", "autograd::engine::evaluate_function: X", 50, 9000, 2);
  for (int at = 0; at < 50; ++at) {
    trace.kernel(kMatmul, 100 + (at * 100), 5, 5, 2);
  }
  trace.host("user_annotation", "ProfilerStep#1", 2, 30010);
  EXPECT_THAT(alarms_of(judge_traces({trace})), ElementsAre("code.launch at train.py:3 in step"));
}

TEST(Trace, ShortGapsAreOfLaunchesOrOfWaitsOrOfBlockingLaunches) {
  EXPECT_THAT(alarms_of(judge_traces({with_many_kernels(20, 100)})), ElementsAre("code.launch"));
  EXPECT_THAT(alarms_of(judge_traces({with_many_kernels(80, 100)})), IsEmpty());
  EXPECT_THAT(alarms_of(judge_traces({with_many_kernels(20, 100, 35)})), ElementsAre("code.debug"));
  Trace waiting = with_many_kernels(20, 100);
  for (int at = 0; at < 50; ++at) {
    waiting.host("cuda_runtime", "cudaStreamSynchronize", 100 + (at * 100), 25);
  }
  EXPECT_THAT(alarms_of(judge_traces({waiting})), ElementsAre("code.sync"));
}

TEST(Trace, ABusyGpuNeedNotBeEfficient) {
  EXPECT_THAT(alarms_of(judge_traces({with_many_kernels(99, 100, 5, 4)})), ElementsAre("cause.underfilled"));
  for (const auto& [name, id] : std::map<std::string, std::string>{
           {"ampere_sgemm_128x64_nn", "cause.tensor_unused"},
           {"Cijk_Ailk_Bljk_S_B_Bias_HA_S_SAV_UserArgs_MT16x16x128", "cause.tensor_unused"},
           {"at::native::vectorized_elementwise_kernel<4>", "cause.memory_bound"},
           {"Memcpy HtoD (Pageable -> Device)", "code.copy"},
           {"Memcpy HtoD (Pinned -> Device)", "cause.transfer_bound"},
           {std::string(kAllReduce), "cause.comm_bound"},
       }) {
    EXPECT_THAT(alarms_of(judge_traces({Trace().kernel(name, 100, 9000).kernel(kMatmul, 9100, 1000)})),
                ElementsAre(id));
  }
}

TEST(Trace, BlocksOfLessThanAWarpAreTooSmall) {
  const auto with_threads = [](int threads) {
    const std::string sizes = fmt::format(R"("grid": [5000, 1, 1], "block": [{}, 2, 1])", threads / 2);
    return judge_traces({Trace().launch("cudaLaunchKernel", "", sizes, 100, 9000)});
  };
  EXPECT_THAT(alarms_of(with_threads(32)), IsEmpty());
  ASSERT_THAT(alarms_of(with_threads(8)), ElementsAre("cause.underfilled"));
  EXPECT_THAT(with_threads(8).report.findings[0].action, HasSubstr("threads in a block"));
}

TEST(Trace, UnfusedAttentionIsToldBesideIdleTime) {
  EXPECT_THAT(alarms_of(judge_traces({with_a_gap().kernel("cunn_SoftMaxForward<8>", 10000, 6000)})),
              ElementsAre("code.host at train.py:3 in step", "cause.memory_bound"));
}

TEST(Trace, AGapAtTheStartMayBeWorkThatWasNotRecorded) {
  const auto with_gap_before = [](int kernel) {
    Trace trace;
    for (int at = 0; at < 100; ++at) {
      trace.host("kernel", kMatmul, 100 + (at * 100) + (at >= kernel ? 50000 : 0), 100);
    }
    return judge_traces({trace.host("cuda_runtime", "hipMemcpyWithStream", 50, 60000)});
  };
  EXPECT_THAT(alarms_of(with_gap_before(1)), IsEmpty());
  EXPECT_THAT(with_gap_before(1).report.findings.at(0).action, HasSubstr("synchronize()"));
  EXPECT_THAT(alarms_of(with_gap_before(50)), ElementsAre("cause.starved"));
}

TEST(Trace, KernelsAreClassedByName) {
  using analysis::KernelClass;
  for (const auto& [name, kind] : std::map<std::string, KernelClass>{
           {"sm80_xmma_gemm_f32f32_tf32f32_f32_nn_n", KernelClass::matmul},
           {"sm80_xmma_gemm_f32f32_f32f32_f32_tn_n", KernelClass::plain_matmul},
           {"cutlass_80_simt_dgemm_64x64", KernelClass::matmul},
           {"volta_fp16_s884gemm_fp16_128x128", KernelClass::matmul},
           {"cunn_SoftMaxForward<8, LogSoftMaxForwardEpilogue>", KernelClass::normalisation},
           {"triton_per_fused__softmax_1", KernelClass::compiled},
           {"triton_red_fused_add_flash_attn_all_reduce_2", KernelClass::compiled},
           {"void dpsk::ep::internode::dispatch<false, 8>(int4*)", KernelClass::collective},
           {"void (anonymous namespace)::two_shot_all_reduce_kernel<float>()", KernelClass::collective},
           {"void at::native::elementwise_kernel<128, AddFunctor<double>>()", KernelClass::elementwise},
           {"SubTensorOpWithCastTensor1d", KernelClass::elementwise},
           {"void finalizeKernel<Renormalize<cutlass::bfloat16_t>>()", KernelClass::other},
           {"Cijk_Alik_Bljk_SB_MT64x16x32_MI16x16x1", KernelClass::plain_matmul},
           {"Cijk_Alik_Bljk_S_MX_B_UserArgs_MT128x160x64", KernelClass::matmul},
           {"Cijk_Alik_Bljk_BBS_BH_Bias_HA_S_SAV_UserArgs_MT128x256x32", KernelClass::matmul},
           {"bmm_Bfloat16_MxE2m1MxE4m3_Fp32_t128x16x256", KernelClass::matmul},
           {"void at::native::reduce_kernel<512, 1>()", KernelClass::reduction},
           {"void split_embedding_codegen_forward_unweighted_kernel<float>()", KernelClass::indexing},
           {"void cudnn::ops::nchwToNhwcKernel<float>()", KernelClass::layout},
           {"void multi_tensor_apply_kernel<TensorListMetadata<4>, AdamFunctor<float>>()", KernelClass::optimiser},
       }) {
    EXPECT_EQ(analysis::meaning_of({ProfileName::Kind::gpu_work, name}).kernel_class, kind) << name;
  }
}

TEST(Trace, TheRankThatWaitsLeastHoldsTheOthersBack) {
  const auto rank = [](unsigned number, int computing, int blocks) {
    Trace trace(number);
    return trace.kernel(kMatmul, 100, computing, 5, 1, blocks).kernel(kAllReduce, 100 + computing, 10000 - computing);
  };
  for (const auto& [blocks, advice] : std::map<int, std::string>{{500, "gpusleuth doctor"}, {900, "Even out"}}) {
    const Analysis result = judge_traces({rank(0, 5000, 500), rank(1, 9000, blocks), rank(2, 5000, 500)});
    ASSERT_THAT(alarms_of(result), ElementsAre("cause.straggler"));
    EXPECT_THAT(result.report.findings[0].ranks, ElementsAre(1));
    EXPECT_THAT(result.report.findings[0].action, HasSubstr(advice));
  }
  EXPECT_THAT(alarms_of(judge_traces({rank(0, 5000, 500), rank(0, 9000, 500)})), ElementsAre("cause.comm_bound"));
}

// Four steps of 10 ms, each of which ends in a collective. `work` adds what comes before that, and says how long it is.
std::vector<Trace> ranks_with(const std::function<int(Trace&, unsigned rank, int start)>& work) {
  std::vector<Trace> traces;
  for (unsigned rank = 0; rank < 5; ++rank) {
    Trace& trace = traces.emplace_back(rank);
    for (int start = 20000; start < 60000; start += 10000) {
      const int length = work(trace, rank, start);
      trace.kernel(kAllReduce, start + length, 10000 - length);
    }
  }
  return traces;
}

TEST(Trace, RanksThatStartTheirProfilerLateAreNoStragglers) {
  std::vector<Trace> traces;
  for (unsigned rank = 0; rank < 3; ++rank) {
    const int start = rank == 1 ? 9000 : 100;
    traces.emplace_back(rank).kernel(kMatmul, start, 900).kernel(kAllReduce, start + 900, 9100 - start);
    traces.back().kernel(kMatmul, 10000, 9000).kernel(kAllReduce, 19000, 1000);
  }
  EXPECT_THAT(alarms_of(judge_traces(traces)), IsEmpty());
}

TEST(Trace, OneLongerKernelOnTheSameGridIsUnevenWorkAndAllLateRanksAreNamed) {
  const Analysis result = judge_traces(ranks_with([](Trace& trace, unsigned rank, int start) {
    const int attention = rank >= 3 ? 5000 : 1000;
    trace.kernel(kMatmul, start, 2000).kernel(kMatmul, start + 2000, 2000).kernel("flash_fwd", start + 4000, attention);
    return 4000 + attention;
  }));
  ASSERT_THAT(alarms_of(result), ElementsAre("cause.straggler"));
  const Finding& finding = result.report.findings[0];
  EXPECT_THAT(finding.ranks, ElementsAre(3, 4));
  EXPECT_THAT(finding.action, HasSubstr("Even out"));
  EXPECT_THAT(finding.evidence.back().text, HasSubstr("flash_fwd"));
}

TEST(Trace, AStragglersFindingSaysWhatItsHostWasDoing) {
  const Analysis result = judge_traces(ranks_with([](Trace& trace, unsigned rank, int start) {
    const int pause = rank == 2 ? 4000 : 0;
    trace.python("train.py(3): step", start, 9990).python("<built-in function collect>", start + 2000, pause);
    trace.kernel(kMatmul, start, 2000).kernel(kMatmul, start + 2000 + pause, 3000);
    return 5000 + pause;
  }));
  ASSERT_THAT(alarms_of(result), ElementsAre("code.gc at train.py:3 in step", "cause.straggler"));
  EXPECT_THAT(result.report.findings[1].evidence.back().text, HasSubstr("to code.gc at train.py:3"));
}

TEST(Trace, WithoutAGpuTheMainThreadIsJudged) {
  Trace trace;
  trace.host("cpu_op", "aten::mm", 10, 9000);
  EXPECT_THAT(alarms_of(judge_traces({trace})), IsEmpty());
  trace.host("user_annotation", "enumerate(DataLoader)#_X", 9100, 5000).host("cpu_op", "aten::stack", 9200, 4000);
  const Analysis result = judge_traces({trace});
  EXPECT_THAT(alarms_of(result), ElementsAre("code.input"));
  EXPECT_FALSE(result.profile->shares);
}

TEST(Trace, LaunchesWithoutKernelsAreNotJudged) {
  const Analysis result = judge_traces({Trace().host("cuda_runtime", "cudaLaunchKernel", 10, 5)});
  EXPECT_FALSE(result.profile);
  EXPECT_THAT(result.notes, ElementsAre(HasSubstr("cannot be judged")));
}

}  // namespace
}  // namespace gpusleuth
