# shellcheck shell=bash
# Runs the end-to-end tests of the threaded parts with the binary of the threads preset. Sourced after setup.sh.

THREADED_TESTS=(faults host_faults storage_faults server access page_api prometheus watch_groups dcgmi jobs kubernetes
  doctor_live run run_fate trackers kafka fleet)

test_threads() {
  local reports name files=() launcher=() status=0
  for name in "${THREADED_TESTS[@]}"; do
    files+=("tests/e2e/test_$name.py")
  done
  # A helper's standard error goes nowhere, so each process reports to a file. One test runs as another user.
  reports=$(mktemp -d --tmpdir gpusleuth-threads-XXXXXX)
  chmod 1777 "$reports"
  # g++ 12's ThreadSanitizer does not start where the kernel randomises addresses by 32 bits.
  if setarch -R true 2>/dev/null; then
    launcher=(setarch -R)
  fi
  # The fake driver crashes on purpose, and a process that ends must not linger.
  TSAN_OPTIONS="log_path=$reports/report handle_segv=0 atexit_sleep_ms=0 second_deadlock_stack=1" \
    GPUSLEUTH_BINARY=$PWD/build/threads/gpusleuth GPUSLEUTH_FAKES=$PWD/build/threads/tests/fakes \
    "${launcher[@]}" build/venv/bin/pytest -m "not native" "${files[@]}" || status=$?
  if ! rmdir "$reports" 2>/dev/null; then
    cat "$reports"/* | grep '^SUMMARY' | sort | uniq -c >&2 || true
    die "ThreadSanitizer has left reports in $reports"
  fi
  return "$status"
}
