// What the frames of a Python stack say about a process that makes no progress. frame_role.hpp lists the roles. The
// first row that matches a frame decides, so a row with the role `none` makes an exception to the rows below it.
// FRAME(role, file, function): any frame of a stack
// INNERMOST(role, file, function): only its innermost frame
// LINE(role, text): the source text of the innermost frame's line
// All arguments but the role are regular expressions, and an empty one matches everything. From Python 3.11 on, the name
// of a method includes its class, so write (^|\.)join$ to match a method `join` in every version.
// clang-format off
FRAME(launcher, R"(/torch/distributed/elastic/(agent|rendezvous)/|/torch/distributed/launcher/)", "")
FRAME(launcher, R"(/torch/multiprocessing/spawn\.py)", R"((^|\.)join$)")
FRAME(launcher, R"(/deepspeed/launcher/(launch|runner)\.py|/accelerate/commands/launch\.py|/horovod/runner/launch\.py)", "")
FRAME(launcher, R"(/subprocess\.py$)", R"((^|\.)(wait|communicate)$)")
FRAME(launcher, R"(/multiprocessing/process\.py$)", R"((^|\.)join$)")
FRAME(helper, R"(/multiprocessing/(resource_tracker|semaphore_tracker)\.py$|/torch/_inductor/compile_worker/)", "")
FRAME(helper, R"(/torch/utils/data/_utils/worker\.py$|/wandb/sdk/service/server\.py$|/tensorboard/(main|program)\.py$)", "")

FRAME(collective, R"(/torch/distributed/distributed_c10d\.py$)", R"(^(all_reduce|all_gather|all_to_all|reduce|broadcast|gather|scatter|barrier$|monitored_barrier$|send|recv|batch_isend_irecv$))")
FRAME(collective, R"(/jax/experimental/multihost_utils\.py$)", R"(^(sync_global_devices|process_allgather|broadcast_one_to_all)$)")
FRAME(startup, R"(/torch/distributed/(distributed_c10d|rendezvous|device_mesh)\.py$)", R"((^|\.)(init_process_group|new_group|init_device_mesh|_create_c10d_store)$)")
FRAME(startup, R"(/jax/_src/distributed\.py$|^<frozen importlib|/importlib/_bootstrap)", "")

FRAME(checkpoint, R"(/torch/serialization\.py$|/torch/distributed/checkpoint/|/safetensors/|/orbax/|/tensorstore/|/tensorflow/python/(checkpoint|saved_model)/)", "")
FRAME(compilation, R"(/torch/_dynamo/convert_frame\.py$|/torch/_inductor/(async_compile|codecache|select_algorithm|autotune_process|graph|scheduler)\.py$|/torch/utils/(cpp_extension|file_baton)\.py$|/torch/(onnx|export)/)", "")
FRAME(compilation, R"(/torch/_inductor/)", R"(compile_fx|codegen|precompile|autotune|benchmark)")
FRAME(compilation, R"(/triton/(compiler|backends)/.*compiler\.py$|/triton/runtime/build\.py$|/triton/testing\.py$|/jax/_src/compiler\.py$|/numba/core/compiler|/op_builder/|/flashinfer/jit/|/tensorrt/|/torch_tensorrt/)", "")
FRAME(download, R"(/huggingface_hub/(file_download|_snapshot_download)\.py$|/datasets/(load|builder)\.py$|/torch/hub\.py$|/filelock/)", "")
FRAME(evaluation, R"(/loops/(evaluation|prediction)_loop\.py$|/lm_eval/)", "")
FRAME(input, R"(/(pdb|bdb|cmd|code|getpass|fileinput)\.py$|/_pyrepl/|/prompt_toolkit/|/debugpy/.*pydevd\.py$)", R"((^|\.)(interaction|cmdloop|interact|unix_getpass|readline|prompt|wait|do_wait_suspend)$)")
FRAME(serving, R"(/(uvicorn|gunicorn|hypercorn|gradio|ipykernel)/|/vllm/entrypoints/(openai|api_server|cli/serve)|/sglang/srt/entrypoints/http_server)", "")
FRAME(serving, "", R"((^|\.)(serve|serve_forever|wait_for_termination|run_busy_loop|worker_busy_loop|event_loop_normal|event_loop_overlap|accept|_run_once)$)")
INNERMOST(serving, R"(/zmq/sugar/poll\.py$)", "")
FRAME(remote_work, R"(/ray/_private/worker\.py$|/distributed/client\.py$|/submitit/core/core\.py$|/torch/distributed/rpc/api\.py$|/py4j/)", "")

FRAME(poll, R"(/torch/utils/data/dataloader\.py$)", R"((^|\.)_try_get_data$)")
FRAME(own_threads, R"(/threading\.py$)", R"((^|\.)(join|_shutdown)$)")
FRAME(own_threads, R"(/concurrent/futures/_base\.py$|/multiprocessing/pool\.py$)", R"((^|\.)(result|wait|as_completed|get|next)$)")
FRAME(own_threads, R"(/queue\.py$)", R"((^|\.)join$)")
FRAME(own_threads, R"(/s3transfer/futures\.py$|/wandb/sdk/wandb_run\.py$|/mlflow/store/artifact/)", "")
INNERMOST(device, R"(/torch/autograd/(graph|__init__)\.py$)", R"(^(_engine_run_backward|backward|grad)$)")
INNERMOST(device, R"(/torch/(cuda|accelerator)/|/horovod/)", R"((^|\.)synchronize$)")
INNERMOST(device, R"(/torch/nn/parallel/distributed\.py$|/torch/distributed/(utils|_functional_collectives)\.py$|/torch/distributed/fsdp/)", "")
INNERMOST(device, R"(/jax/_src/)", R"((^|\.)(_value|block_until_ready|try_to_block)$)")

// These packages use the words below in other senses: for activation checkpoints, and for running compiled code.
FRAME(none, R"(/(torch|jax|triton|_pytest|pluggy)/|/activation_checkpointing/)", "")
FRAME(none, "", R"((?i)train\w*_and_|_maybe_log_save_evaluate$|checkpointed|CheckpointFunction|(activation|gradient)_checkpoint)")
FRAME(checkpoint, "", R"((?i)checkpoint|ckpt|snapshot|state_dict|(^|[._])(save|saving|export|upload)($|[._]))")
FRAME(compilation, "", R"((?i)compil(e|ing|ation)($|[._])|autotun|warm_?up($|[._])|capture_(model|graph))")
FRAME(evaluation, "", R"((?i)evaluat|validat(e|ion)|(^|[._])(val|valid|eval|evals|test|testing|predict|inference)($|[._]))")
FRAME(download, "", R"((?i)download|urlretrieve)")
FRAME(startup, "", R"((?i)from_pretrained|(^|[._])(load_(model|weights|dataset)|prepare_data|preprocess_data)\w*$)")

LINE(input, R"((^|[^\w.])input\(|\bstdin\b)")
LINE(checkpoint, R"(\b(save\w*|dump|fsync|fdatasync)\()")
LINE(serving, R"(\.(accept|serve\w*)\()")
LINE(device, R"(\.(item|cpu|tolist|numpy|synchronize|wait|block_until_ready)\(\)|(?i:\bcomm\w*\.(barrier|allreduce|allgather|bcast|alltoall|reduce|gather|scatter|recv)\())")
