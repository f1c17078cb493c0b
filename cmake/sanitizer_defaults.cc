// What the sanitizers assume unless their variables say otherwise. The libraries are not instrumented, which limits
// what can be checked across their boundary. NOLINTBEGIN: the runtimes fix these names.
extern "C" {

const char* __asan_default_options() {
  // Some tests preload a library that injects faults.
  return "detect_container_overflow=0:verify_asan_link_order=0:allocator_may_return_null=1:quarantine_size_mb=32";
}

const char* __ubsan_default_options() { return "print_stacktrace=1"; }

const char* __tsan_default_options() { return "ignore_noninstrumented_modules=1:allocator_may_return_null=1"; }

// Whichever of DuckDB's threads drops the last reference frees a scan's state, and the sanitizer cannot see the count.
const char* __tsan_default_suppressions() { return "race:~TableScanGlobalSourceState\n"; }
}
// NOLINTEND
