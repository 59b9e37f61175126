# shellcheck shell=bash
# Installs what the scripts need. Sourced from the repository's root; all it prints goes to standard error.

BUILD_PACKAGES=(g++ cmake ninja-build pkgconf libarchive-dev libcereal-dev libcli11-dev libdeflate-dev libexpected-dev
  libfmt-dev libprotozero-dev libpugixml-dev libre2-dev libsqlite3-dev libssl-dev libyaml-cpp-dev libzstd-dev
  libcrypt-dev libnghttp2-dev librdkafka-dev nlohmann-json3-dev zlib1g-dev)
TEST_PACKAGES=(chromium clang-format-19 libgmock-dev libgtest-dev librapidcheck-dev openssl prometheus
  prometheus-alertmanager python3-venv shellcheck sysstat tmux)
# To make and check the packages.
TEST_PACKAGES+=(dpkg-dev file fish mandoc systemd zsh)
# The peer of doctor --active.
TEST_PACKAGES+=(openssh-client openssh-server)
# A server with Prometheus's API that hides its latest samples.
TEST_PACKAGES+=(victoria-metrics)
# A cluster on loopback.
TEST_PACKAGES+=(iproute2 munge slurm-client slurmctld slurmd)
# To step a program's clock.
TEST_PACKAGES+=(faketime)
# A second opinion on the frames that go to Kafka.
TEST_PACKAGES+=(protobuf-compiler)

say() { printf '%s\n' "$*" >&2; }

die() {
  say "error: $*"
  exit 3
}

os_release() { sed -n "s/^$1=//p" /etc/os-release 2>/dev/null | tr -d '"'; }

# Debian 12 and Ubuntu 24.04 are the first with a new enough compiler, CMake and Boost.
can_install() {
  local version
  version=$(os_release VERSION_ID)
  case $(os_release ID) in
    debian) [[ -z $version || ${version%%.*} -ge 12 ]] ;;
    ubuntu) [[ ${version%%.*} -ge 24 ]] ;;
    *) false ;;
  esac
}

is_debian_12() { [[ $(os_release ID) == debian && $(os_release VERSION_ID) == 12 ]]; }

# From version 21 it passes over system headers, and takes less than half the time. Debian 12 has it among its security
# updates, which a bare tree does not get.
clang_tidy() {
  if is_debian_12 && [[ $(apt-get indextargets --no-release-info) == *bookworm-security* ]]; then
    echo clang-tidy-22
  else
    echo clang-tidy-19
  fi
}

boost_package() {
  if is_debian_12; then
    echo libboost1.81-dev
  else
    echo libboost-dev
  fi
}

as_root() {
  if ((EUID == 0)); then
    "$@"
  else
    sudo "$@"
  fi
}

# Debian starts a server when it is installed, and the tests only want its program.
stop_new_services() {
  local package units
  [[ -d /run/systemd/system ]] || return 0
  for package in "$@"; do
    case $package in
      prometheus* | victoria-metrics | slurmctld | slurmd | munge) units=("$package") ;;
      openssh-server) units=(ssh.socket ssh.service) ;;
      *) continue ;;
    esac
    as_root systemctl disable --now "${units[@]}" >&2 || say "warning: could not stop the $package service"
  done
}

# Takes the packages that are needed beside those of the build.
need_packages() {
  local package wanted=("${BUILD_PACKAGES[@]}" "$(boost_package)" "$@") missing=()
  # Node.js often comes from elsewhere than the distribution.
  command -v npm >/dev/null || wanted+=(nodejs npm)
  if ! can_install; then
    say "Packages are installed only on Debian 12 or later and Ubuntu 24.04 or later. This machine needs g++ 12,"
    say "CMake 3.25 and Boost 1.81 or newer, and its own versions of: ${wanted[*]}"
    command -v cmake >/dev/null || die "cmake is not installed"
    return 0
  fi
  for package in "${wanted[@]}"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  say "Installing missing packages: ${missing[*]}"
  if ((EUID != 0)) && ! command -v sudo >/dev/null; then
    die "that needs root, and there is no sudo. As root, run: apt-get update && apt-get install ${missing[*]}"
  fi
  # One broken third-party source fails the update, though the packages may well be there.
  as_root apt-get update -qq >&2 || say "warning: apt-get update failed; trying with the lists at hand"
  # Debian 12's newer Boost would replace its default one, and that is for the machine's owner to decide.
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-remove --no-install-recommends \
    "${missing[@]}" >&2 </dev/null || die "that failed. To see why, or to allow removals, run: apt-get install ${missing[*]}"
  stop_new_services "${missing[@]}"
}

# need_python_packages FOLDER REQUIREMENTS
need_python_packages() {
  local python=/usr/bin/python3
  [[ -x $python ]] || python=python3
  cmp -s "$2" "$1/installed.txt" && return 0
  say "Installing into $1: $(xargs <"$2")"
  "$python" -m venv --clear "$1"
  "$1/bin/pip" install --quiet --disable-pip-version-check -r "$2" >&2
  cp "$2" "$1/installed.txt"
}

# Each compiler can take 1 GiB, and a GPU node has far more cores than a container has memory for.
job_count() {
  local cores gibibytes
  cores=$(nproc)
  gibibytes=$(($(sed -n 's/^MemAvailable: *\([0-9]*\).*/\1/p' /proc/meminfo) / 1048576))
  ((gibibytes > 0)) || gibibytes=1
  echo $((cores < gibibytes ? cores : gibibytes))
}

configure_preset() {
  mkdir -p build
  if ! cmake --preset "$1" >"build/configure-$1.log" 2>&1; then
    cat "build/configure-$1.log" >&2
    die "CMake could not configure the $1 build"
  fi
}

build_preset() {
  configure_preset "$1"
  cmake --build --preset "$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(job_count)}" >&2
}

# need_conda_packages NAME PACKAGE...: installs into build/tools/NAME. Without micromamba it does nothing, and the
# tests that need the packages are skipped, or fail where CI is set.
need_conda_packages() {
  local prefix=$PWD/build/tools/$1
  shift
  if ! command -v micromamba >/dev/null || [[ $(cat "$prefix/installed.txt" 2>/dev/null) == "$prefix: $*" ]]; then
    return 0
  fi
  say "Installing into ${prefix#"$PWD/"}: $*"
  rm -rf "$prefix"
  if micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2; then
    # An environment holds its own path, so one that has been moved is installed again.
    echo "$prefix: $*" >"$prefix/installed.txt"
  else
    say "warning: could not install $*"
  fi
}

# Debian has no helm.
need_helm() {
  command -v helm >/dev/null || need_conda_packages helm kubernetes-helm
}

# A real API server for the controller's tests.
need_kubernetes() {
  need_conda_packages kubernetes kubernetes-server=1.34 kubernetes-client=1.34 etcd
}

# What tests/e2e/pythons.py lists: PyTorch for the CPU without MKL, every Python whose stacks we read, and py-spy.
need_pythons() {
  local version
  need_conda_packages pytorch python=3.12 'pytorch=2.13=cpu_generic*' nomkl numpy
  for version in 3.9 3.10 3.11 3.12 3.13 3.14 3.15; do
    need_conda_packages "python-$version" "python=$version"
  done
  need_conda_packages python-3.14t python-freethreading=3.14
  need_conda_packages py-spy py-spy=0.4
}

# The kubelet of the tests. Without Go its tests are skipped, or fail where CI is set.
need_kubelet() {
  local source=tests/fakes/kubelet built=$PWD/build/kubelet
  if ! command -v go >/dev/null || [[ $built -nt $source/main.go && $built -nt $source/go.mod ]]; then
    return 0
  fi
  say "Building the tests' kubelet"
  (cd "$source" && go build -buildvcs=false -gcflags='all=-N -l' -o "$built" .) >&2 ||
    say "warning: could not build it; it needs Go 1.24"
}

# As need_packages, with a JDK and Maven. These too often come from elsewhere than the distribution.
need_java_and_packages() {
  local wanted=("$@")
  command -v javac >/dev/null || wanted+=(default-jdk-headless)
  command -v mvn >/dev/null || wanted+=(maven)
  need_packages "${wanted[@]}"
}

# The options halve the CPU time of so short a run.
maven() {
  MAVEN_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC ${MAVEN_OPTS:-}" mvn --batch-mode --quiet "$@" >&2
}

# Leaves the job at build/gpusleuth-flink.jar.
build_flink_job() {
  configure_preset release
  cmake --build --preset release --target gpusleuth_jni --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(job_count)}" >&2 ||
    die "could not build the job's native library; CMake looks for jni.h in the JDK that javac belongs to"
  maven --file flink/pom.xml compile jar:jar shade:shade
}

# The jars from which flink/local starts Flink and Kafka.
need_local_flink() {
  maven --file flink/pom.xml dependency:build-classpath
  maven --file flink/broker/pom.xml dependency:build-classpath
}

need_test_tools() {
  need_java_and_packages "${TEST_PACKAGES[@]}" "$(clang_tidy)" "$@"
  need_python_packages build/venv tests/requirements.txt
  need_helm
  need_kubelet
}
