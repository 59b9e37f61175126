# shellcheck shell=bash
# gpu-check --workloads: runs the GPU programs of bench/workloads under gpusleuth run, and compares the findings.

# gpu.py names its workloads after their causes.
TORCH_WORKLOADS=(compute_bound transfer_bound memory_bound underfilled tensor_unused starved leak)
# gpu_code.py names its own after their `code.` findings.
CODE_WORKLOADS=(sync launch copy allocator debug host checkpoint input)

workload_row() { printf '%-8s%-16s%-22s%-22s%8s  %-22s%8s\n' "$@"; }

# record_workload BINARY STEM SECONDS EXPECTED COMMAND...: prints the first finding of the kind that is expected, and
# the steps a second, with - for unknown. The finding has its line after a colon, if the expected one has.
record_workload() {
  local binary=$1 stem=$2 seconds=$3 expected=$4 report cause=- speed=-
  local cause_pattern='"id": *"('${expected%%.*}'\.[a-z_]+)"' line_pattern='"location": *[{][^}]*"line": *([0-9]+)'
  local speed_pattern='"steps_per_second": *([0-9.eE+-]+)'
  rm -f "$stem".{db,json}
  # The margin is for importing and compiling. In the foreground, Ctrl-C reaches the workload.
  timeout --foreground -k 10 $((seconds + 300)) "$binary" run --record "$stem.db" --report "$stem.json" \
    --progress-regex 'step (\d+)' -- "${@:5}" --seconds "$seconds" >"$stem.out" 2>"$stem.log" </dev/null || return
  [[ -s $stem.json ]] || return
  report=$(<"$stem.json")
  [[ ! ${report#*\"findings\":} =~ $cause_pattern ]] || cause=${BASH_REMATCH[1]}
  [[ $expected != *:* || $cause == - || ! ${report#*\"findings\":} =~ $line_pattern ]] || cause+=:${BASH_REMATCH[1]}
  [[ ! $report =~ $speed_pattern ]] || speed=$(LC_ALL=C printf '%.1f' "${BASH_REMATCH[1]}")
  echo "$cause $speed"
}

# check_workload BINARY STEM SECONDS EXPECTED COMMAND...: the workload must show the finding, and its twin must not.
# For cause.shared_gpu, the twin also runs beside the workload, as the other job.
check_workload() {
  local binary=$1 stem=$2 seconds=$3 expected=$4 found twin='- -' result=DIFFERS other_job='' status=0
  shift 4
  if [[ $expected == cause.shared_gpu ]]; then
    "$@" --fixed --seconds $((seconds + 60)) >/dev/null 2>&1 </dev/null &
    other_job=$!
  fi
  found=$(record_workload "$binary" "$stem" "$seconds" "$expected" "$@") || status=$?
  [[ -z $other_job ]] || kill "$other_job" 2>/dev/null || true
  if ((status != 0)); then
    printf '%-8s%-16ssee %s\n' FAILED "${stem##*/}" "$stem.log"
    return 3
  fi
  if [[ $expected != cause.compute_bound ]] &&
    ! twin=$(record_workload "$binary" "$stem-fixed" "$seconds" "$expected" "$@" --fixed); then
    printf '%-8s%-16ssee %s\n' FAILED "${stem##*/}" "$stem-fixed.log"
    return 3
  fi
  [[ ${found% *} != "$expected" || ${twin%%[: ]*} == "${expected%:*}" ]] || result=ok
  workload_row "$result" "${stem##*/}" "$expected" "${found% *}" "${found#* }" "${twin% *}" "${twin#* }"
  [[ $result == ok ]]
}

# check_workloads BINARY SOURCES FOLDER SECONDS: returns a status of gpu-check's.
check_workloads() {
  local binary=$1 sources=$2 folder=$3 seconds=$4 python=${PYTHON:-python3} name line ran=false worst=0
  mkdir -p "$folder"
  printf '\n== workloads\n'
  workload_row '' workload expected found steps/s 'in the twin' steps/s
  if timeout 300 "$python" -c 'import torch; assert torch.cuda.is_available(), "no GPU"' >"$folder/torch.log" 2>&1; then
    ran=true
    for name in "${TORCH_WORKLOADS[@]}"; do
      check_workload "$binary" "$folder/$name" "$seconds" "cause.$name" "$python" "$sources/gpu.py" "$name" ||
        worst=$(($? > worst ? $? : worst))
    done
    for name in "${CODE_WORKLOADS[@]}"; do
      line=$(sed -n "/# code[.]$name\$/=" "$sources/gpu_code.py")
      check_workload "$binary" "$folder/$name" "$seconds" "code.$name${line:+:$line}" "$python" "$sources/gpu_code.py" "$name" ||
        worst=$(($? > worst ? $? : worst))
    done
    check_workload "$binary" "$folder/shared_gpu" "$seconds" cause.shared_gpu "$python" "$sources/gpu_code.py" shared_gpu ||
      worst=$(($? > worst ? $? : worst))
  else
    echo "Left out gpu.py and gpu_code.py: $python has no PyTorch that sees a GPU. Name another with PYTHON=FILE."
  fi
  if ! command -v nvcc >/dev/null; then
    echo "Left out prefetch.cu: nvcc is not on PATH."
  elif nvcc -O2 -std=c++17 -arch=native -o "$folder/prefetch" "$sources/prefetch.cu" >"$folder/nvcc.log" 2>&1; then
    ran=true
    check_workload "$binary" "$folder/prefetch" "$seconds" cause.transfer_bound "$folder/prefetch" ||
      worst=$(($? > worst ? $? : worst))
  else
    printf '%-8s%-16ssee %s\n' FAILED prefetch "$folder/nvcc.log"
    worst=3
  fi
  $ran || worst=3
  return "$worst"
}
