# The flags of the builds that tools/configure.sh calls asan and tsan. They are compiled by clang.
if(INGOT_SANITIZER STREQUAL "asan")
  set(sanitizers -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
elseif(INGOT_SANITIZER STREQUAL "tsan")
  set(sanitizers -fsanitize=thread)
else()
  message(FATAL_ERROR "INGOT_SANITIZER is asan or tsan, not '${INGOT_SANITIZER}'")
endif()
add_compile_options(${sanitizers} -O1 -gline-tables-only -fno-omit-frame-pointer)
add_link_options(${sanitizers})

# Warnings are GCC's and clang-tidy's job. The libraries were built by GCC, whose names clang 17 still shared.
add_compile_options(-w -fclang-abi-compat=17 "SHELL:-Xclang -fno-pch-timestamp")
# NDEBUG must match the libraries'. For the constexpr, see tools/compile_flags.py.
add_compile_definitions(INGOT_SANITIZED NDEBUG _GLIBCXX_ASSERTIONS _GLIBCXX23_CONSTEXPR=)
add_link_options(LINKER:-rpath,${CMAKE_PREFIX_PATH}/lib) # As the toolchain's GCC does by itself.

add_library(sanitizer_defaults OBJECT cmake/sanitizer_defaults.cc)
link_libraries(sanitizer_defaults)

# Under ASan, Abseil's headers would lay a hash table out differently from its compiled library.
add_compile_definitions(NDEBUG_SANITIZER)

# A part's library can then be built without those before it, which a fuzzer may not need.
set(CMAKE_OPTIMIZE_DEPENDENCIES ON)
