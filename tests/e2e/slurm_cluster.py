"""Debian's Slurm and munge, with three nodes whose GPUs are fake.

All runs in namespaces of its own: the network has only loopback, and no process outlives the cluster. In there the
cluster's folder is /mnt, and Slurm is installed under /mnt/opt, where no PATH leads.
"""

import os
import re
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from harness import BINARY, TOP, Node, replace_file, wait_for
from machines import Server

NODES = ("n1", "n2", "n3")
USER = 65534

CONFIGURATION = f"""
ClusterName=test
SlurmctldHost=localhost
AuthInfo=socket=/mnt/munge.socket
StateSaveLocation=/mnt/state
SlurmctldPidFile=/mnt/slurmctld.pid
SlurmctldLogFile=/mnt/slurmctld.log
SlurmdSpoolDir=/mnt/spool-%n
SlurmdPidFile=/mnt/slurmd-%n.pid
SlurmdLogFile=/mnt/slurmd-%n.log
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
MessageTimeout=30
BatchStartTimeout=120
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
GresTypes=gpu
Prolog={TOP}/deploy/slurm/prolog
Epilog={TOP}/deploy/slurm/epilog
HealthCheckProgram={TOP}/deploy/slurm/health-check
HealthCheckInterval=2
NodeName=n1 NodeHostname=n1 NodeAddr=127.0.0.11 Port=7001 Gres=gpu:1
NodeName=n2 NodeHostname=n2 NodeAddr=127.0.0.12 Port=7002 Gres=gpu:1
NodeName=n3 NodeHostname=n3 NodeAddr=127.0.0.13 Port=7003 Gres=gpu:1
NodeName=cpu[01-30] NodeAddr=127.0.1.[1-30] State=DOWN Reason=spare
PartitionName=gpu Nodes=n[1-3] Default=YES
"""

# The first process of the namespaces. It ends when its input does.
FIRST_PROCESS = """set -e
ip link set lo up
# glibc resolves no name on a machine whose only address is 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
hostname localhost
mount --bind "$0" /mnt
mount --bind /mnt/default /etc/default
mount --bind /mnt/local /usr/local/bin
mount --bind /dev/null /usr/bin/scontrol
mount --bind /dev/null /usr/bin/squeue
echo ready
read -r || true
"""


class Cluster:
    def __init__(self, folder):
        if not shutil.which("slurmctld", path="/usr/sbin") and not os.getenv("CI"):
            pytest.skip("Slurm is not installed")
        self.folder = folder
        self.processes = []
        self.servers = {}
        self.write_files()
        isolate = ["unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--mount-proc"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}}
        self.first = subprocess.Popen([*isolate, "bash", "-c", FIRST_PROCESS, folder], text=True, **pipes)
        if self.first.stdout.readline() != "ready\n":
            self.stop()
            pytest.skip("namespaces cannot be made here, which takes root")
        pid = Path(f"/proc/{self.first.pid}/task/{self.first.pid}/children").read_text().strip()
        self.enter = ["nsenter", f"--target={pid}", "--net", "--mount", "--uts", "--pid", "--wdns=/mnt"]
        self.env = {"PATH": "/mnt/opt/bin:/usr/sbin:/usr/bin:/bin", "SLURM_CONF": "/mnt/slurm.conf"}

    def write_files(self):
        self.folder.chmod(0o755)
        for name in ("default", "local", "state", "opt/bin", "opt/sbin", *(f"spool-{node}" for node in NODES)):
            (self.folder / name).mkdir(parents=True)
        for program in ("bin/scontrol", "bin/squeue", "sbin/slurmd"):
            shutil.copy(f"/usr/{program}", self.folder / "opt" / program)
        (self.folder / "local/gpusleuth").symlink_to(BINARY.resolve())
        (self.folder / "local/logger").write_text('#!/bin/sh\necho "$@" >>/mnt/syslog\n')
        (self.folder / "local/logger").chmod(0o755)
        (self.folder / "syslog").touch()
        (self.folder / "slurm.conf").write_text(CONFIGURATION)
        (self.folder / "gres.conf").write_text("Name=gpu File=/dev/zero\n")
        (self.folder / "munge.key").write_bytes(os.urandom(64))
        for name in NODES:
            (self.folder / name).mkdir()
            node = Node(self.folder / name)
            node.env["NODE_NAME"] = name
            self.servers[name] = Server(node, count=1)
            settings = [f"{key}={shlex.quote(value)}\n" for key, value in node.env.items() if key != "PATH"]
            (self.folder / f"{name}.env").write_text("".join(settings))
        self.use_scripts()

    def use_scripts(self, *names, settings=""):
        """Writes /etc/default/gpusleuth, which ends the other scripts before they do anything."""
        text = f"[[ ' {' '.join(names)} ' == *\" ${{0##*/}} \"* ]] || exit 0\nsource /mnt/$SLURMD_NODENAME.env\n"
        replace_file(self.folder / "default/gpusleuth", text + settings)

    def start(self, name, *command, env=None):
        with (self.folder / f"{name}.out").open("a") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.processes.append(subprocess.Popen([*self.enter, *map(str, command)], env=env or self.env, **streams))
        return self.processes[-1]

    def end(self, process):
        """nsenter passes no signal on, so it goes to its child."""
        os.kill(int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()), 15)
        process.wait(timeout=30)

    def start_slurmctld(self):
        self.slurmctld = self.start("slurmctld", "slurmctld", "-D")
        wait_for(lambda: self.attempt("scontrol", "ping").returncode == 0, timeout=60)

    def register_nodes(self):
        """After a restart or a resume, slurmctld would take 10 s or more to ask them."""
        self.run("scontrol", "reconfigure")
        wait_for(lambda: not re.search("UNKNOWN|NOT_RESPONDING", " ".join(self.states())), timeout=60)

    def resume(self, name):
        self.run("scontrol", "update", f"NodeName={name}", "State=RESUME")
        self.register_nodes()

    def start_slurm(self):
        files = ["--socket=/mnt/munge.socket", "--key-file=/mnt/munge.key", "--pid-file=/mnt/munge.pid"]
        self.start("munged", "munged", "--foreground", "--force", "--seed-file=/mnt/munge.seed", *files)
        wait_for((self.folder / "munge.pid").exists)
        self.start_slurmctld()
        for name in NODES:
            # As from a unit file, so that only its flag names the configuration.
            slurmd = ["/mnt/opt/sbin/slurmd", "-D", "-f", "/mnt/slurm.conf", "-N", name]
            self.start(f"slurmd-{name}", *slurmd, env={"PATH": "/usr/bin:/bin"})
        wait_for(lambda: self.states() == ["IDLE"] * len(NODES), timeout=60)

    def start_agents(self):
        for place, (name, server) in enumerate(self.servers.items()):
            flags = ["--address", f"127.0.0.{11 + place}:9400", "-c", 100, "--hang-timeout", "20s"]
            self.start(f"agent-{name}", BINARY, "serve", *flags, env=server.node.env)

    def ask_agent(self, name, path):
        """Its answer, or nothing if it does not listen yet."""
        connect = f"exec 3<>/dev/tcp/127.0.0.{11 + NODES.index(name)}/9400"
        script = f"{connect}; printf 'GET {path} HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3"
        time.sleep(0.1)
        return self.attempt("bash", "-c", script).stdout

    def await_end_of_checks(self):
        wait_for(lambda: "slurm-check" not in self.attempt("sh", "-c", "cat /proc/[0-9]*/cmdline").stdout, timeout=60)

    def user_folder(self, name):
        (self.folder / name).mkdir()
        os.chown(self.folder / name, USER, USER)
        return self.folder / name

    def attempt(self, *command, **env):
        command = [*self.enter, *map(str, command)]
        return subprocess.run(command, env=self.env | env, capture_output=True, text=True, timeout=90, check=False)

    def run(self, *command):
        done = self.attempt(*command)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def show(self, key):
        """One line of `scontrol show node`, for each GPU node."""
        blocks = self.run("scontrol", "show", "node", ",".join(NODES)).split("\n\n")
        return [found[1] if (found := re.search(f"^   {key}=(.*)", block, re.MULTILINE)) else "" for block in blocks]

    def states(self):
        return [line.split()[0] for line in self.show("State")]

    def drained(self):
        return [name for name, state in zip(NODES, self.states(), strict=True) if "DRAIN" in state]

    def submit(self, script, *flags):
        as_user = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
        return self.run(
            *as_user, "sbatch", "--parsable", "--gres=gpu:1", "--output=/dev/null", *flags, "--wrap", script
        )

    def job(self, job):
        return dict(re.findall(r"(\w+)=(\S*)", self.run("scontrol", "show", "job", job)))

    def read(self, name):
        return (self.folder / name).read_text()

    def stop(self):
        self.first.communicate(timeout=30)
        for process in self.processes:
            process.wait(timeout=30)
