// The frames, operations and calls that mark a phase of the host, such as loading data or saving a checkpoint. Time that
// the GPU loses in a phase goes to that phase's `code.` finding. The first row that matches a name counts.
//
// This table serves traces and sampled stacks alike. activities.inc adds what only sampled stacks need, for the time
// outside these phases. model/jobs/frame_roles.inc has rows of the same names, but is far wider on purpose: there a
// match only keeps a pause from being called a hang, while a wrong match here gives wrong advice.
//
// PHASE(phase, an expression in RE2's syntax that is searched for in the name)
// clang-format off
PHASE(profiler, R"(torch/profiler/profiler\.py\(\d+\): (step|start|stop)$|^Activity Buffer Request$|^Buffer Flush$)")
PHASE(profiler, R"(/gpusleuth-timeline-[^/]*/\w+\.py\()")
PHASE(input, R"(^enumerate\(DataLoader\)|^enumerate\(DataPipe\)|torch/utils/data/dataloader\.py\(\d+\): (__next__|__iter__|_next_data)$)")
PHASE(input, R"(\.(train|val|test)_dataloader_next$|nvidia/dali/plugin/.*: __next__$|ray/data/.*: (iter_batches|iter_torch_batches)$)")
PHASE(input, R"((tensorflow/python/data/ops/\w+|/grain/.*|torchdata/.*)\.py\(\d+\): (__next__|get_next)$|/(datasets/iterable_dataset|webdataset/pipeline)\.py\(\d+\): (__iter__|iterator)$)")
PHASE(checkpoint, R"(/orbax/checkpoint/.*: (save|wait_until_finished)$|/flax/serialization\.py\(\d+\): to_bytes$)")
PHASE(checkpoint, R"(torch/serialization\.py\(\d+\): save$|torch/distributed/checkpoint/state_dict_saver\.py|safetensors/torch\.py\(\d+\): save_(file|model)$)")
PHASE(checkpoint, R"(\): (_?save_checkpoint|save_pretrained)$|^(save_checkpoint|save-checkpoint)$)")
PHASE(gc, R"(^<built-in function collect>$|^Python GC$)")
PHASE(compile, R"(torch/_dynamo/convert_frame\.py\(\d+\): _compile$|^(_compile\.(<locals>\.)?compile_inner|entire_frame_compile|compile_fx_inner|compile_fx\.<locals>\.bw_compiler))")
PHASE(compile, R"(torch/_dynamo/convert_frame\.py\(\d+\): __call__$|torch/_inductor/compile_fx\.py\(\d+\): compile_fx|/numba/core/dispatcher\.py\(\d+\): compile$)")
PHASE(compile, R"(/jax/_src/(compiler|interpreters/mlir)\.py\(|/jax/_src/.*: (trace_to_jaxpr|trace_to_jaxpr_dynamic|_pjit_lower|lower_sharding_computation|compile)$)")
PHASE(compile, R"(triton/compiler/compiler\.py\(\d+\): compile$|\): (autotune_to_one_config|benchmark_all_configs)$|^CachingAutotuner\.benchmark_all_configs|^cu(Module|Library)Load|^hipModuleLoad)")
PHASE(network, R"((^|/)(requests/sessions|urllib3/connectionpool|http/client|urllib/request|httpx/_client|grpc/_channel)\.py\(|wandb/sdk/wandb_run\.py\(\d+\): log$)")
PHASE(debug, R"((^|/)traceback\.py\(\d+\): format_stack$|^aten::_is_any_true$)")
PHASE(allocator, R"(^(cuda|hip)(Malloc|Free|HostAlloc|HostMalloc|HostFree|HostRegister|HostUnregister)(Host|Managed)?(_v\d+)?$|^cuMem(Alloc|Free|Create|Release|Map|Unmap|SetAccess)(_v\d+)?$)")
PHASE(allocator, R"(torch/cuda/memory\.py\(\d+\): empty_cache$)")
PHASE(wait, R"(^(cuda|cu|hip)(Stream|Device|Event|Ctx)Synchronize|^hipMemcpyWithStream$|^(cuda|hip)Memcpy(_v\d+)?$)")
// clang-format on
