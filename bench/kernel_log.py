"""doctor on a large made-up kernel log, beside grep."""

import itertools
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from large_logs import measure, parse_options, write_log

NOISE = [
    "IPv6: ADDRCONF(NETDEV_CHANGE): veth{0:x}: link becomes ready",
    "docker0: port {1}(veth{0:x}) entered forwarding state",
    "device veth{0:x} left promiscuous mode",
    'audit: type=1400 audit({0}.{1}:{1}): apparmor="STATUS" operation="profile_load" name="docker-default" pid={0}',
    "[UFW BLOCK] IN=eth0 OUT= SRC=192.0.2.{1} DST=192.0.2.1 LEN=44 TOS=0x00 TTL=243 ID={0} PROTO=TCP DPT={1} SYN",
    "EXT4-fs (nvme{1}n1): mounted filesystem with ordered data mode. Quota mode: none.",
    "nfs: server store{1} OK",
    "python[{0}]: segfault at 0 ip 00007f{0:x} sp 00007ffd{0:x} error 4 in libc.so.6",
    "mlx5_core 0000:3c:00.0 ib0: Link up",
]
XIDS = [
    "13, pid={0}, name=python, Graphics Exception: ESR 0x{1:06x}=0x1000e 0x504650=0x20",
    "13, pid='<unknown>', name=<unknown>, Graphics SM Warp Exception on (GPC {2}, TPC 1, SM 0): Out Of Range Address",
    "31, pid={0}, name=pt_main_thread, Ch 0000000{2}, intr 00000000. MMU Fault: ENGINE GRAPHICS GPCCLIENT_T1_{2} "
    "faulted @ 0x7f{2}a_{1:08x}. Fault is of type FAULT_PDE ACCESS_TYPE_VIRT_READ",
    "43, pid={0}, name=python3, Ch 0000001{2}",
    "45, pid={0}, name=python, Ch 0000000{2}",
    "63, pid={0}, name=vllm, Row Remapper: New row (0x{1:016x}) marked for remapping, reset gpu to activate.",
    "74, pid={0}, name=python, NVLink: fatal error detected on link {2}(0x10000, 0x0, 0x0, 0x0, 0x0, 0x0, 0x0)",
    "94, pid={0}, name=python, Contained: SM (0x1). RST: No, D-RST: No",
    "119, pid={0}, name=nvidia-smi, Timeout after 6s of waiting for RPC response from GPU{2} GSP! Expected function 76",
]
GPUS = [0x18, 0x2A, 0x3A, 0x5D, 0x9A, 0xAB, 0xBA, 0xDB]
PREFIXES = {
    "dmesg": "[{0:5d}.{1:06d}] ",
    "dmesg -T": "[Mon Mar  3 {2} 2025] ",
    "syslog": "Mar  3 {2} n1 kernel: [{0:5d}.{1:06d}] ",
    "journal": "2025-03-03T{2}+0000 n1 kernel: ",
}
CASES = [("dmesg", 0.001), ("syslog", 0.001), *((style, 1) for style in PREFIXES)]


def kernel_lines(style: str, xid_share: float) -> Iterator[str]:
    """Ten lines a second."""
    chance = random.Random(1)
    for number in itertools.count():
        second = number // 10
        clock = f"{second // 3600:02d}:{second // 60 % 60:02d}:{second % 60:02d}"
        prefix = PREFIXES[style].format(second, number % 10 * 99_991, clock)
        if chance.random() < xid_share:
            xid = chance.choice(XIDS).format(chance.randrange(10**6), chance.getrandbits(24), chance.randrange(8))
            yield f"{prefix}NVRM: Xid (PCI:0000:{chance.choice(GPUS):02x}:00): {xid}\n"
        else:
            yield prefix + chance.choice(NOISE).format(chance.randrange(10**6), chance.randrange(8)) + "\n"


def main() -> None:
    options = parse_options(__doc__)
    print(f"\n{'':30}{'grep, s':>9}{'doctor, s':>11}{'ratio':>7}{'MiB':>6}")
    for style, share in CASES:
        name = f"{style}, {share:.1%} Xids"
        if options.only not in name:
            continue
        with tempfile.TemporaryDirectory() as folder:
            log = Path(folder, "kern.log")
            write_log(log, kernel_lines(style, share), options.bytes)
            grep, _ = measure(["grep", "-E", "NVRM|amdgpu|AER", str(log)])
            doctor, memory = measure([options.binary, "doctor", str(log)])
        print(f"{name:30}{grep:9.3f}{doctor:11.3f}{doctor / grep:7.1f}{memory:6.1f}")
    print("Goal: a ratio of 3, and 64 MiB")


if __name__ == "__main__":
    main()
