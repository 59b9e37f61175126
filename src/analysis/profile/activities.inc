// What a sampled stack is doing where it is in none of the phases of host_phases.inc: launching kernels, waiting for
// the GPU, copying, or working on the host. The first row that matches counts.
//
// Only sampled stacks need this, since a trace has spans for all of it. The two tables are matched separately, and a
// stack has both a phase and an activity. Add a row to host_phases.inc if the time in a frame belongs to one `code.`
// finding whatever the frame calls, and here if it only helps to tell how the main thread spends a step.
// model/jobs/frame_roles.inc serves another purpose: it tells whether a job that stands still hangs.
//
// FRAME(activity, an expression in RE2's syntax that is searched for in "file(line): function")
// LINE(activity, the same for the text of a stack's innermost line)
// clang-format off
FRAME(import, R"(^<frozen importlib)")
FRAME(collective, R"(/torch/distributed/distributed_c10d\.py\(\d+\): (all_|reduce|broadcast|gather|scatter|barrier|monitored_barrier|send|recv|batch_isend)|/jax/experimental/multihost_utils\.py\()")
FRAME(serving, R"(\): (serve|serve_forever|wait_for_termination|run_busy_loop|worker_busy_loop|event_loop_normal|event_loop_overlap|_run_once|cmdloop|interact)$)")

// These wrap a whole program or function, whatever it does.
FRAME(wrapper, R"(/torch/(distributed/(elastic|launcher)/|distributed/(run|launch)\.py|multiprocessing/|utils/_contextlib\.py|amp/autocast_mode\.py)|/jax/_src/traceback_util\.py)")
FRAME(loop, R"(/torch/nn/modules/module\.py\(\d+\): (_call_impl|_wrapped_call_impl)$|/torch/autograd/(graph|__init__)\.py\(\d+\): (_engine_run_backward|backward|grad)$)")
FRAME(loop, R"(/torch/optim/\w+\.py\(\d+\): step$|/torch/cuda/graphs\.py\(\d+\): replay$|/tensorflow/python/eager/execute\.py\(|/keras/.*: (train_on_batch|train_step)$)")
FRAME(wait, R"(/torch/(cuda|accelerator)/.*: synchronize$|/torch/_tensor(_str)?\.py\(\d+\): (__format__|_str|__array__)$|/jax/_src/.*: (_value|block_until_ready|try_to_block|device_get)$)")
FRAME(transfer, R"(/jax/_src/.*: (device_put|batched_device_put)$)")
FRAME(host, R"(/torch/utils/tensorboard/|/torchvision/(transforms|datasets|io)/)")
FRAME(framework, R"(/(torch|jax|triton|cupy|tensorflow)/|/torchinductor_|/[a-z2-7]{2}/c[a-z2-7]{50,}\.py\()")
FRAME(queue, R"(/(queue|multiprocessing/queues)\.py\(\d+\): get$)")
FRAME(blocked, R"(/python3[.\w]*/(selectors|threading|subprocess|multiprocessing/(connection|pool|process)|concurrent/futures/_base)\.py\(\d+\): (select|wait|join|result|get|_recv|communicate)$|/zmq/sugar/|/ray/_private/worker\.py\(\d+\): (get|wait)$)")
FRAME(host, R"(/(numpy|scipy|pandas|sklearn|PIL|cv2|matplotlib|h5py|pyarrow|tensorboardX?|nltk|tiktoken|sentencepiece)/|/transformers/tokenization_|/python3[.\w]*/(re|json|logging|pickle|gzip|random|csv)[./])")

LINE(save, R"(\b(pickle|joblib|dill)\.dump\(|\bfsync\()")
LINE(queue, R"(\bnext\(\w*(?i:load|batch|data|iter)\w*\)|^for\b.*\bin\b.*(?i:loader|dataset|batches))")
LINE(transfer, R"(\.(to|cuda|cpu|copy_)\()")
LINE(wait, R"(\.(item|tolist|numpy|synchronize|block_until_ready|nonzero|unique)\()")
LINE(host, R"(\b(np|numpy|cv2|pd|scipy|time|json|re|zlib|hashlib|os|shutil|subprocess)\.[\w.]+\(|\b(sleep|open|print|tokenizer)\(|\.(read|write|flush|acquire|recv)\w*\()")
LINE(wait, R"(\b(float|int|bool)\(|^(if|elif|while|assert)\b)")
// clang-format on
