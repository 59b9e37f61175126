"""doctor on large made-up logs of a job that ends in a crash, beside grep."""

import itertools
import json
import random
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from large_logs import measure, parse_options, write_log

RANKS = 1024
BAR = "Epoch 3:  {1}%|████▌     | {0}/240000 [01:02<03:04,  3.{1}it/s, v_num=7, train_loss=0.{2}, lr=0.0001]"
PROGRESS = {
    "a bar with carriage returns": "\r" + BAR,
    "a bar, a line a step": BAR + "\n",
    "Transformers": "\r {1}%|███▏      | {0}/90000 [2:10:11<4:02:13,  1.{1}s/it]\r" + " " * 60
    + "\r{{'loss': 1.{2}, 'grad_norm': 0.{2}, 'learning_rate': 1.9e-05, 'epoch': 0.{1}}}\n",
    "eight ranks under srun": "{3}: [2025-03-04 10:{1}:{1}] INFO step {0} | loss 2.{2} | data_time 0.01 | time 0.{2}\n",
}  # fmt: skip
# What one rank prints with NCCL_DEBUG=INFO when it joins a communicator. Each line is followed by how often.
NCCL_START = [
    ("NCCL_SOCKET_IFNAME set by environment to bond0", 1),
    ("Bootstrap : Using bond0:10.1.{node}.7<0>", 1),
    ("cudaDriverVersion 12040", 1),
    ("NET/Plugin: No plugin found (libnccl-net.so)", 1),
    ("NET/IB : Using [0]mlx5_0:1/IB [1]mlx5_1:1/IB [2]mlx5_2:1/IB [3]mlx5_3:1/IB [RO]; OOB bond0:10.1.{node}.7<0>", 1),
    ("Using network IB", 1),
    ("ncclCommInitRank comm {comm} rank {rank} nranks 1024 cudaDev {gpu} nvmlDev {gpu} busId {gpu}b000 "
     "commId 0x{hex:x} - Init START", 1),
    ("Setting affinity for GPU {gpu} to ffff,f00000ff,fff00000", 1),
    ("NVLS multicast support is available on dev {gpu}", 1),
    ("comm {comm} rank {rank} nRanks 1024 nNodes 128 localRanks 8 localRank {gpu} MNNVL 0", 1),
    ("Trees [0] {peer}/-1/-1->{rank}->{node} [1] -1/-1/-1->{rank}->{peer} [2] {node}/{peer}/-1->{rank}->-1", 1),
    ("P2P Chunksize set to 131072", 1),
    ("Channel {n:02d}/0 : {rank}[{gpu}] -> {peer}[{nic}] via P2P/CUMEM", 16),
    ("Channel {n:02d}/0 : {peer}[{gpu}] -> {rank}[{gpu}] [receive] via NET/IB/{nic}/GDRDMA", 4),
    ("Channel {n:02d}/0 : {rank}[{gpu}] -> {peer}[{gpu}] [send] via NET/IB/{nic}/GDRDMA", 4),
    ("Connected all rings", 1),
    ("Connected all trees", 1),
    ("threadThresholds 8/8/64 | 8192/8/64 | 512 | 512", 1),
    ("16 coll channels, 16 collnet channels, 16 nvls channels, 16 p2p channels, 2 p2p channels per peer", 1),
    ("TUNER/Plugin: Using internal tuner plugin.", 1),
    ("ncclCommInitRank comm {comm} rank {rank} nranks 1024 cudaDev {gpu} nvmlDev {gpu} busId {gpu}b000 "
     "commId 0x{hex:x} - Init COMPLETE", 1),
]  # fmt: skip
# With NCCL_DEBUG_SUBSYS=COLL,TUNING it logs every collective.
NCCL_COLLECTIVE = [
    ("{op}: opCount {n:x} sendbuff {buffer} recvbuff {buffer} count {size} datatype 9 op 0 root 0 comm {comm} "
     "[nranks=1024] stream {comm}", 3),
    ("{op}: {size} Bytes -> Algo RING proto LL128 channel{{Lo..Hi}}={{0..15}}", 1),
]  # fmt: skip
NCCL_WARNINGS = [
    "transport/net_ib.cc:1696 NCCL WARN NET/IB : Got completion from peer 10.1.{node}.7<{port}> with status=12 "
    "opcode=129 len={size} vendor err 129 (Recv) hca mlx5_{nic}",
    "transport/net_ib.cc:115 NCCL WARN NET/IB : mlx5_{nic}:1 Got async event : port error",
    "misc/socket.cc:50 NCCL WARN socketProgress: Connection closed by remote peer gpu-{node:03d}<{port}>",
    "misc/socket.cc:484 NCCL WARN socketStartConnect: Connect to 10.1.{node}.7<{port}> failed : Connection timed out",
    "proxy.cc:1485 NCCL WARN [Proxy Service {rank}] Failed to execute operation Connect from rank {peer}, retcode 3",
    "include/alloc.h:346 NCCL WARN Failed to CUDA calloc async {size} bytes",
]
WATCHDOG = [
    "[Rank {rank}] Watchdog caught collective operation timeout: WorkNCCL(SeqNum={n}, OpType=ALLREDUCE, "
    "NumelIn={size}, NumelOut={size}, Timeout(ms)=600000) ran for 600{node:03d} milliseconds before timing out.",
    "[PG ID 0 PG GUID 0(default_pg) Rank {rank}] Exception (either an error or timeout) detected by watchdog at work: "
    "{n}, last enqueued NCCL work: {n}, last completed NCCL work: {n}.",
    "[Rank {rank}] Some NCCL operations have failed or timed out. Due to the asynchronous nature of CUDA kernels, "
    "subsequent GPU operations might run on corrupted/incomplete data.",
    "[Rank {rank}] To avoid data inconsistency, we are taking the entire process down.",
]
PACKAGES = "/opt/conda/lib/python3.11/site-packages"
FRAMES = [
    ("/work/train.py", 212, "train_step", "loss = model(**batch).loss"),
    ("/work/model.py", 88, "forward", "hidden = self.layers[index](hidden, mask)"),
    ("/work/data.py", 41, "__getitem__", "return self.transform(self.samples[index])"),
    (f"{PACKAGES}/torch/nn/modules/module.py", 1736, "_wrapped_call_impl", "return self._call_impl(*args, **kwargs)"),
    (f"{PACKAGES}/torch/nn/modules/module.py", 1747, "_call_impl", "return forward_call(*args, **kwargs)"),
    (f"{PACKAGES}/torch/nn/parallel/distributed.py", 1643, "forward", "else self._run_ddp_forward(*inputs, **kwargs)"),
    (f"{PACKAGES}/transformers/trainer.py", 3579, "training_step", "loss = self.compute_loss(model, inputs)"),
]
EXCEPTIONS = [
    "ValueError: sample {n} has {size} tokens, which is more than the model takes",
    "KeyError: 'image_{hex:x}'",
    "RuntimeError: The size of tensor a ({size}) must match the size of tensor b ({port}) at non-singleton dimension 1",
    "FileNotFoundError: [Errno 2] No such file or directory: '/data/shard-{node:05d}/{n}.jpg'",
]
PYTHON_WARNINGS = [
    f"{PACKAGES}/torch/utils/checkpoint.py:295: FutureWarning: `torch.cpu.amp.autocast(args...)` is deprecated.\n"
    "  with torch.enable_grad(), device_autocast_ctx:",
    f"{PACKAGES}/PIL/Image.py:3368: DecompressionBombWarning: Image size ({{size}} pixels) exceeds limit of 89478485\n"
    "  warnings.warn(",
    "/work/metrics.py:{port}: RuntimeWarning: invalid value encountered in divide\n  recall = hits / totals",
    "/work/train.py:230: UserWarning: the gradient of layer {node} is not finite, skipping batch {n}\n  warnings.warn(",
]
RAY = "\x1b[36m(RayTrainWorker pid=7{rank:04d}, ip=10.1.{node}.7)\x1b[0m "
VLLM = [
    "(APIServer pid=41) INFO 03-02 {second} [loggers.py:257] Engine 00{gpu}: Avg prompt throughput: {port}.{nic} "
    "tokens/s, Avg generation throughput: {peer}.{gpu} tokens/s, Running: {node} reqs, Waiting: {nic} reqs, "
    "GPU KV cache usage: {percent}.{nic}%, Prefix cache hit rate: {percent}.{gpu}%"
]
SGLANG = [
    "[2026-03-02 {second} TP0] Prefill batch, #new-seq: {nic}, #new-token: {peer}, #cached-token: {node}, "
    "token usage: 0.{percent:02d}, #running-req: {node}, #queue-req: {gpu}",
    '[2026-03-02 {second}] INFO:     10.1.{node}.7:{port} - "POST /v1/chat/completions HTTP/1.1" 200 OK',
    "[2026-03-02 {second} TP0] Decode batch, #running-req: {node}, #token: {port}, token usage: 0.{percent:02d}, "
    "cuda graph: True, gen throughput (token/s): {peer}.{percent:02d}, #queue-req: {gpu}",
]
CRASH = """
[rank3]: Traceback (most recent call last):
[rank3]:   File "/work/train.py", line 88, in <module>
[rank3]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.
"""


def progress(style: str) -> Iterator[str]:
    chance = random.Random(1)
    for n in itertools.count():
        yield style.format(n, chance.randrange(10, 60), chance.randrange(100, 999), n % 8)


def varied_values() -> Iterator[dict[str, int | str]]:
    """What differs from one line to the next. The ranks take turns in no order, eight to a host."""
    chance = random.Random(1)
    for n in itertools.count():
        rank = chance.randrange(RANKS)
        pid = 900 + rank * 3571
        yield {
            "n": n,
            "rank": rank,
            "peer": chance.randrange(RANKS),
            "node": rank // 8,
            "gpu": rank % 8,
            "nic": chance.randrange(8),
            "port": chance.randrange(1024, 65536),
            "size": chance.randrange(1, 2 ** chance.randrange(8, 30)),
            "op": chance.choice(["AllReduce", "AllGather", "ReduceScatter", "Broadcast"]),
            "hex": chance.getrandbits(64),
            "comm": f"0x55{hash((rank, n // 50_000)) % 16**9:09x}0",
            "buffer": f"0x7f{chance.getrandbits(32):08x}00",
            "process": f"gpu-{rank // 8:03d}:{pid}:{pid + 112} [{rank % 8}]",
            "percent": rank % 100,
            "second": f"{n // 3600 % 24:02d}:{n // 60 % 60:02d}:{n % 60:02d}",
            "clock": f"10:{n // 6000 % 60:02d}:{n // 100 % 60:02d}.{chance.randrange(10**9):09d}",
        }


def nccl_info(lines: list[tuple[str, int]], prefix: str = "") -> Iterator[str]:
    forms = [f"{prefix}{{process}} NCCL INFO {line}\n" for line, times in lines for _ in range(times)]
    for number, (form, values) in enumerate(zip(itertools.cycle(forms), varied_values())):
        yield form.format_map(values | {"n": number % 16} if "Channel" in form else values)


def lines_of(prefix: str, messages: list[str]) -> Iterator[str]:
    for message, values in zip(itertools.cycle(messages), varied_values()):
        yield f"{prefix}{message}\n".format_map(values)


def tracebacks() -> Iterator[str]:
    chance = random.Random(2)
    for values in varied_values():
        lines = ["Traceback (most recent call last):"]
        for file, line, function, source in chance.choices(FRAMES, k=chance.randrange(3, 15)):
            lines += [f'  File "{file}", line {line}, in {function}', f"    {source}"]
        lines.append(chance.choice(EXCEPTIONS).format_map(values))
        yield "".join(f"[rank{values['rank']}]: {line}\n" for line in lines)


CASES: dict[str, Callable[[], Iterator[str]]] = {
    **{name: partial(progress, style) for name, style in PROGRESS.items()},
    "NCCL INFO, start-up": partial(nccl_info, NCCL_START),
    "NCCL INFO, collectives": partial(nccl_info, NCCL_COLLECTIVE),
    "NCCL INFO, under srun": partial(nccl_info, NCCL_START + NCCL_COLLECTIVE * 10, "{rank:4d}: "),
    "NCCL WARN": partial(lines_of, "{process} ", NCCL_WARNINGS),
    "NCCL WARN, coloured by Ray": partial(lines_of, RAY + "{process} ", NCCL_WARNINGS),
    "watchdog timeouts": partial(lines_of, "[rank{rank}]:[E304 {clock} ProcessGroupNCCL.cpp:616] ", WATCHDOG),
    "tracebacks": tracebacks,
    "Python warnings": partial(lines_of, "[rank{rank}]: ", PYTHON_WARNINGS),
    "vLLM's figures": partial(lines_of, "", VLLM),
    "SGLang's figures and requests": partial(lines_of, "", SGLANG),
}


def check_crash_is_found(binary: str, name: str, log: Path) -> None:
    report = json.loads(subprocess.run([binary, "doctor", "--json", log], capture_output=True, check=False).stdout)
    if "job.gpu_oom" not in [finding["id"] for finding in report["findings"]]:
        raise SystemExit(f"{name}: doctor did not find the crash")


def main() -> None:
    options = parse_options(__doc__)
    print(f"\n{'':30}{'grep, s':>9}{'doctor, s':>11}{'ratio':>7}{'one word, s':>13}{'MiB':>6}")
    for name, pieces in CASES.items():
        if options.only not in name:
            continue
        with tempfile.TemporaryDirectory() as folder:
            log = Path(folder, "train.log")
            write_log(log, pieces(), options.bytes, CRASH)
            check_crash_is_found(options.binary, name, log)
            one_word, _ = measure(["grep", "-c", "Traceback", str(log)])
            grep, _ = measure(["grep", "-cE", "Traceback|Error|Killed|CANCELLED", str(log)])
            ours, memory = measure([options.binary, "doctor", str(log)])
        print(f"{name:30}{grep:9.3f}{ours:11.3f}{ours / grep:7.1f}{one_word:13.3f}{memory:6.1f}")
    print("Goal: a ratio of 3, and 64 MiB")


if __name__ == "__main__":
    main()
