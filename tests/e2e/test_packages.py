"""Packs the built tree with CPack, and uses what is unpacked elsewhere. Nothing is compiled or installed."""

import gzip
import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from harness import BINARY, TOP, h100s, wait_for

pytestmark = pytest.mark.slow

UNIT = "lib/systemd/system/gpusleuth.service"
COMPOSE = TOP / "deploy/docker/compose.yaml"


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    """Holds both packages, and a root with each installed: deb/usr and tar/usr/local."""
    folder = tmp_path_factory.mktemp("packages")
    output("cpack", "--config", TOP / "build/release/CPackConfig.cmake", "-B", folder, umask=0o022)
    output("dpkg-deb", "--raw-extract", *folder.glob("*.deb"), folder / "deb")
    (folder / "tar/usr/local").mkdir(parents=True)
    output("tar", "-xzf", *folder.glob("*.tar.gz"), "--strip-components=1", "-C", folder / "tar/usr/local")
    return folder


@pytest.fixture(params=["deb/usr", "tar/usr/local"])
def prefix(request, packed):
    return packed / request.param


@pytest.fixture(scope="module")
def share(packed):
    return packed / "tar/usr/local/share"


@pytest.fixture(scope="module")
def flags():
    """The long flags that --help lists, by command."""
    commands = re.findall(r"^  ([a-z-]+)  ", output(BINARY, "--help").split("Subcommands:")[1], re.MULTILINE)
    assert {"serve", "doctor", "run"} <= set(commands)
    pattern = re.compile(r"^  (?:-\w,)?(--[\w-]+)", re.MULTILINE)
    return {command: set(pattern.findall(output(BINARY, command, "--help"))) for command in commands}


def test_the_units_command_serves_and_reloads(node, prefix):
    node.play(h100s(2))
    counters = node.folder / "counters.csv"
    counters.write_text("DCGM_FI_DEV_GPU_TEMP, gauge, Temperature\n")
    unit = dict(re.findall(r"^(\w+)=(.*)", (prefix / UNIT).read_text(), re.MULTILINE))
    line = unit["ExecStart"].replace("$GPUSLEUTH_ARGS", f"--address 127.0.0.1:0 -f {counters}")
    program, *arguments = shlex.split(line.replace(f"/var/lib/{unit['StateDirectory']}", str(node.folder / "kept")))
    agent = node.start([prefix / "bin" / program, *arguments], cwd=node.folder)
    assert agent.until(lambda scrape: scrape.ups() == "11").dcgm_names() == {"DCGM_FI_DEV_GPU_TEMP"}
    with agent.get("/") as page:
        assert b"<script" in page.read()
    wait_for(lambda: list((node.folder / "kept").glob("history-*.db")))
    counters.write_text("DCGM_FI_DEV_POWER_USAGE, gauge, Power\n")
    output(*shlex.split(unit["ExecReload"]), env={"MAINPID": str(agent.process.pid)})
    agent.until(lambda scrape: scrape.dcgm_names() == {"DCGM_FI_DEV_POWER_USAGE"})


def test_it_diagnoses_and_analyses(server, prefix):
    options = {"env": server.node.env, "cwd": server.node.folder}
    program = prefix / "bin/gpusleuth"
    assert output(program, "doctor", "--fail-on", "warning", **options).startswith("HEALTHY")
    shutil.copy(TOP / "tests/fixtures/recordings/busy_loader.db", server.node.folder)
    done = subprocess.run([program, "analyze", "busy_loader.db"], capture_output=True, text=True, **options)
    assert "one busy thread is the limit" in done.stdout


def test_rules_dashboards_examples_and_licences_are_there(prefix):
    ours = prefix / "share/gpusleuth"
    output("promtool", "check", "config", ours / "prometheus/prometheus.yml")
    dashboards = {path.name: json.loads(path.read_text()) for path in (ours / "grafana/dashboards").iterdir()}
    assert set(dashboards) == {path.name for path in (TOP / "deploy/grafana/dashboards").iterdir()}
    assert (ours / "slurm/prolog").stat().st_mode & 0o777 == 0o755
    licences = " ".join(path.parent.name for path in (prefix / "share/doc/gpusleuth/licenses").glob("*/*"))
    assert all(name in licences for name in ("ssl", "boost", "re2", "zstd", "stdc", "preact", "uplot"))
    assert all(path.stat().st_mode & 0o006 == 0o004 for path in prefix.rglob("*"))


def test_systemd_accepts_the_unit(packed, prefix):
    root = packed / prefix.relative_to(packed).parts[0]
    # The unit needs a shell and the first targets of a boot.
    (root / "bin").mkdir(exist_ok=True)
    shutil.copy("/bin/sh", root / "bin")
    (root / "etc/systemd/system").mkdir(parents=True)
    (root / "etc/systemd/system/sysinit.target").write_text("[Unit]\n")
    assert output("systemd-analyze", "verify", "--man=no", f"--root={root}", "gpusleuth.service") == ""
    assert output("systemd-analyze", "verify", "--man=no", f"--root={root}", "gpusleuth-slurm.service") == ""
    output("systemd-analyze", "security", "--offline=yes", "--threshold=30", prefix / UNIT)
    output("systemd-sysusers", "--dry-run", f"--root={root}", prefix / "lib/sysusers.d/gpusleuth.conf")


def test_the_unit_leaves_open_what_the_agent_reads():
    unit = dict(re.findall(r"^(\w+)=(.*)", (TOP / "deploy/systemd/gpusleuth.service").read_text(), re.MULTILINE))
    assert (unit["User"], unit["AmbientCapabilities"]) == ("gpusleuth", "CAP_SYSLOG")
    blinding = (
        "PrivateDevices DevicePolicy DeviceAllow ProtectClock ProtectKernelLogs ProtectProc ProcSubset PrivateUsers "
        "PrivateNetwork DynamicUser"
    )
    assert not set(unit) & set(blinding.split())


def test_the_deb_follows_debians_layout(packed):
    root = packed / "deb"
    assert re.search(r"^Depends: .*libc6 \(>= ", (root / "DEBIAN/control").read_text(), re.MULTILINE)
    assert (root / (root / "DEBIAN/conffiles").read_text().strip("/\n")).is_file()
    assert all((root / "DEBIAN" / name).stat().st_mode & 0o111 for name in ("postinst", "prerm", "postrm"))
    assert gzip.decompress((root / "usr/share/man/man1/gpusleuth.1.gz").read_bytes()).startswith(b".TH GPUSLEUTH 1")
    assert (root / "usr/share/zsh/vendor-completions/_gpusleuth").is_file()
    assert (root / "usr/share/doc/gpusleuth/copyright").is_file()


def test_the_man_page_has_every_flag_under_its_command(share, flags):
    page = share / "man/man1/gpusleuth.1"
    problems = subprocess.run(["mandoc", "-Tlint", "-Wwarning", page], capture_output=True, text=True).stdout
    # A date would make each build differ.
    assert [line for line in problems.splitlines() if "missing date" not in line] == []
    text = re.sub(".\b", "", output("mandoc", "-Tascii", page))
    sections = dict(re.findall(r"^GPUSLEUTH ([A-Z-]+)\n(.*?)(?=^\S)", text, re.MULTILINE | re.DOTALL))
    assert set(sections) == {command.upper() for command in flags}
    for command, listed in flags.items():
        assert listed <= set(re.findall(r"--[\w-]+", sections[command.upper()]))
    assert "GPUSLEUTH_EXPECT_GPUS" in text
    assert r"--progress-regex 'step (\d+)'" in text


def bash_offers(share, line, folder):
    script = """source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _gpusleuth gpusleuth "${COMP_WORDS[-1]}"; printf '%s\\n' "${COMPREPLY[@]}" """
    completions = share / "bash-completion/completions/gpusleuth"
    return output("bash", "-c", script, "bash", completions, *line.split(" "), cwd=folder).split()


def fish_offers(share, line, folder):
    script = "source $argv[1]; complete -C $argv[2]"
    completions = share / "fish/vendor_completions.d/gpusleuth.fish"
    env = {"HOME": str(folder.parent), "PATH": "/usr/bin:/bin"}
    text = output("fish", "--no-config", "-c", script, completions, line, cwd=folder, env=env)
    return [offer.split("\t")[0] for offer in text.splitlines()]


# zsh completes only at a terminal. This one prints each match in place of offering it.
ZSH = r"""
zmodload zsh/zpty
zpty shell zsh -f
zpty -w shell "PS1=''; fpath=(${(q)1} \$fpath); autoload compinit; compinit -u -d ../zcompdump"
zpty -w shell 'compadd() { if ((${@[(I)-[ODA]]})); then builtin compadd "$@"; else local -a found
  builtin compadd -O found "$@"; print -l "" "match: "$^found; builtin compadd "$@"; fi }'
zpty -w shell 'comppostfuncs=(exit)'
zpty -w -n shell "$2"$'\t'
while zpty -r shell line; do print -rn -- $line; done
"""


def zsh_offers(share, line, folder):
    text = output("zsh", "-fc", ZSH, "zsh", share / "zsh/site-functions", line, cwd=folder)
    return re.findall(r"^match: (\S+)", text, re.MULTILINE)


@pytest.mark.parametrize("shell", [bash_offers, fish_offers, zsh_offers])
def test_a_shell_completes_commands_flags_and_paths(share, flags, shell, tmp_path):
    folder = tmp_path / "work"
    (folder / "logs").mkdir(parents=True)
    (folder / "log.txt").touch()

    def offers(line):
        return {offer.rstrip("/=") for offer in shell(share, f"gpusleuth {line}", folder)}

    assert offers("") == set(flags)
    for command, listed in flags.items():
        assert offers(f"{command} --") == listed
    assert offers("doctor --json lo") == offers("serve -f lo") == {"logs", "log.txt"}
    assert offers("doctor --data-dir lo") == {"logs"}
    assert offers("doctor --timeout lo") == set()
    assert "mandoc" in offers("run -- mando")


def test_the_symbol_check_refuses_a_newer_glibc():
    done = subprocess.run([TOP / "scripts/package", "check", "/usr/bin/ls"], capture_output=True, text=True)
    assert done.returncode == 3
    assert re.search(r"ls needs GLIBC_\S+, and 2.28 is the most allowed", done.stderr)


def test_the_compose_files_agent_runs_and_its_mounts_exist(node):
    services = yaml.safe_load(COMPOSE.read_text())["services"]
    mounts = {
        name: dict(volume.split(":")[1::-1] for volume in service["volumes"]) for name, service in services.items()
    }
    sources = [source for mounted in mounts.values() for source in mounted.values() if source.startswith(".")]
    assert all((COMPOSE.parent / source).exists() for source in sources)
    provider = yaml.safe_load((TOP / "deploy/grafana/provisioning/dashboards/gpusleuth.yaml").read_text())
    assert mounts["grafana"][provider["providers"][0]["options"]["path"]] == "../grafana/dashboards"

    # Each address that a provisioned file names is one that a service listens on.
    listening = re.findall(r"address[ =](127\.0\.0\.1:\d+)", COMPOSE.read_text())
    for name in ("prometheus/prometheus.yml", "grafana/provisioning/datasources/gpusleuth.yaml"):
        assert set(re.findall(r"[\w.]+:9\d{3}", (TOP / "deploy" / name).read_text())) <= set(listening)

    command = services["gpusleuth"]["command"].replace("${GPUSLEUTH_ARGS:-}", "--demo").replace(":9400", ":0")
    node.start([BINARY, *command.split()]).until(lambda scrape: len(scrape.ups()) == 8)


def test_the_image_has_the_library_that_kafka_needs():
    last_stage = (TOP / "Dockerfile").read_text().rpartition("\nFROM ")[2]
    assert "librdkafka1" in re.search(r"apt-get install (.*)", last_stage)[1].split()


def test_the_image_runs_the_tarballs_binary_as_a_numeric_user(packed):
    steps = dict(re.findall(r"^([A-Z]+) (.*)", (TOP / "Dockerfile").read_text(), re.MULTILINE))
    assert re.fullmatch(r"[1-9]\d*:\d+", steps["USER"])
    (program,) = json.loads(steps["ENTRYPOINT"])
    assert (packed / "tar" / Path(program).relative_to("/")).is_file()
