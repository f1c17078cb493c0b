cmake_minimum_required(VERSION 3.28)
project(ingot VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
# The last warning takes a file of a batch for a header.
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers -Wno-subobject-linkage)
add_link_options(-fuse-ld=mold -Wl,--as-needed)
add_compile_definitions(INGOT_VERSION="${PROJECT_VERSION}" OPENTELEMETRY_PROTO_API=)
include_directories(src)

# Most of a small file's time goes to headers and to the templates that every file instantiates, so files are compiled in
# batches. A file's private names must therefore differ from those of the other files of its part.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)
# It configures the library that it includes, by macros.
set_source_files_properties(src/base/net/http.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# It needs xxHash's state under the name that an inlined xxHash, earlier in its batch, would change.
set_source_files_properties(src/engine/query/sheet.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(INGOT_SANITIZER)
  include(cmake/sanitizers.cmake)
else()
  add_library(sanitizer_defaults OBJECT EXCLUDE_FROM_ALL cmake/sanitizer_defaults.cc) # For clang-tidy.
endif()

find_package(Threads REQUIRED)

# Wraps a shared library and its headers, from CMAKE_PREFIX_PATH, as the target `lib::NAME`.
function(ingot_dependency name header)
  string(TOUPPER ${name} upper)
  find_path(${upper}_INCLUDE_DIR ${header} REQUIRED)
  add_library(lib::${name} INTERFACE IMPORTED)
  target_include_directories(lib::${name} INTERFACE ${${upper}_INCLUDE_DIR})
  foreach(library ${ARGN})
    find_library(${library}_LIBRARY ${library} REQUIRED)
    target_link_libraries(lib::${name} INTERFACE ${${library}_LIBRARY})
  endforeach()
endfunction()

ingot_dependency(absl absl/strings/escaping.h absl_strings absl_synchronization absl_log_globals absl_log_internal_check_op
                 absl_log_internal_message absl_log_internal_nullguard absl_cord absl_cordz_info absl_status absl_raw_hash_set absl_hash
                 absl_raw_logging_internal)

ingot_dependency(cli11 CLI/CLI.hpp)
ingot_dependency(crypto openssl/sha.h crypto)
ingot_dependency(duckdb duckdb.hpp duckdb)
ingot_dependency(edit editline/readline.h edit)
ingot_dependency(grpc grpcpp/grpcpp.h grpc++ grpc gpr)
ingot_dependency(gtest gtest/gtest.h gtest_main gtest)
ingot_dependency(httplib httplib.h ssl crypto)
ingot_dependency(iconv iconv.h iconv)
ingot_dependency(json nlohmann/json.hpp)
ingot_dependency(mimalloc mimalloc.h mimalloc)
ingot_dependency(otlp opentelemetry/proto/logs/v1/logs.pb.h opentelemetry_proto protobuf)
ingot_dependency(prometheus prometheus/registry.h prometheus-cpp-core)
ingot_dependency(re2 re2/re2.h re2)
ingot_dependency(simdjson simdjson.h simdjson)
ingot_dependency(snappy snappy-c.h snappy)
ingot_dependency(sqlite sqlite3.h sqlite3)
ingot_dependency(toml toml++/toml.h)
ingot_dependency(utf8proc utf8proc.h utf8proc)
ingot_dependency(xxhash xxhash.h xxhash)
ingot_dependency(zlib zlib.h z)
ingot_dependency(zstd zstd.h zstd)

# GCC accepts headers that were precompiled at another level of optimisation, but then crashes.
file(CONFIGURE OUTPUT precompiled.cc CONTENT "")
foreach(headers standard light duckdb)
  add_library(${headers}_headers OBJECT ${CMAKE_BINARY_DIR}/precompiled.cc)
  target_precompile_headers(${headers}_headers PRIVATE cmake/standard_headers.inc)
endforeach()
set(light_options "$<$<CONFIG:Release>:-O1;-Wno-maybe-uninitialized>") # That warning errs at this level.
target_compile_options(light_headers PRIVATE ${light_options})
target_precompile_headers(duckdb_headers PRIVATE src/engine/sql/duck.h)
target_link_libraries(duckdb_headers PRIVATE lib::duckdb)

# One library for each part, from all its files but tests, fuzzers and modules.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/parts.txt)
file(STRINGS src/parts.txt parts REGEX "^[a-z]")
set(earlier_part Threads::Threads ${CMAKE_DL_LIBS})
foreach(line ${parts})
  separate_arguments(libraries UNIX_COMMAND ${line})
  list(POP_FRONT libraries folder headers)
  list(TRANSFORM libraries PREPEND lib::)
  cmake_path(GET folder FILENAME name)
  file(GLOB sources CONFIGURE_DEPENDS src/${folder}/*.cc)
  list(FILTER sources EXCLUDE REGEX "(_test|_fuzz|_module|/main)\\.cc$")
  add_library(ingot_${name} STATIC ${sources})
  target_link_libraries(ingot_${name} PUBLIC ${earlier_part} ${libraries})
  target_compile_options(ingot_${name} PRIVATE ${${headers}_options})
  target_precompile_headers(ingot_${name} REUSE_FROM ${headers}_headers)
  set(earlier_part ingot_${name})
  list(APPEND libraries_of_parts ${libraries})
endforeach()

# Their loops over bytes are worth vectorising.
if(NOT INGOT_SANITIZER)
  set_source_files_properties(src/storage/segment/words.cc src/storage/shredded/notations.cc
                              src/storage/shredded/planes.cc src/storage/shredded/shredded_group.cc
                              PROPERTIES COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)
endif()

add_executable(ingot src/front/cli/main.cc)
# DuckDB first: it looks up 40,000 of its own symbols at each start, in all the libraries before it too.
target_link_options(ingot PRIVATE LINKER:--no-as-needed ${duckdb_LIBRARY} LINKER:--as-needed)
target_link_libraries(ingot PRIVATE ingot_cli)
target_link_options(ingot PRIVATE "LINKER:--export-dynamic-symbol=_ZN*5ingot*")
set_target_properties(ingot PROPERTIES BUILD_RPATH "$ORIGIN;${CMAKE_BINARY_DIR}")

# A library that the program loads when it needs it, and that may call the program's functions.
function(ingot_module name source)
  add_library(ingot_${name} MODULE ${source})
  target_link_libraries(ingot_${name} PRIVATE ${ARGN})
  target_compile_options(ingot_${name} PRIVATE -ffile-prefix-map=${CMAKE_PREFIX_PATH}=.) # For headers' assertions.
  add_dependencies(ingot ingot_${name})
endfunction()

ingot_module(grpc src/front/server/grpc_module.cc lib::grpc lib::absl)
if(INGOT_SANITIZER STREQUAL "tsan")
  # Abseil's headers would expect a library that was built with it too.
  target_compile_options(ingot_grpc PRIVATE -fno-sanitize=thread)
endif()

file(GLOB test_sources CONFIGURE_DEPENDS src/*/*/*_test.cc)
add_executable(ingot_tests ${test_sources})
target_link_libraries(ingot_tests PRIVATE ingot_simulation lib::gtest)
target_compile_options(ingot_tests PRIVATE -O0)
set_target_properties(ingot_tests PROPERTIES UNITY_BUILD_BATCH_SIZE 8)

add_library(duckdb_ordering OBJECT EXCLUDE_FROM_ALL cmake/duckdb_ordering.cc)
target_link_libraries(duckdb_ordering PRIVATE lib::duckdb)
if(INGOT_SANITIZER STREQUAL "tsan")
  target_link_libraries(ingot PRIVATE duckdb_ordering)
  target_link_libraries(ingot_tests PRIVATE duckdb_ordering)
endif()

include(cmake/fuzzers.cmake)

# What one part alone needs.
file(GLOB part_scripts CONFIGURE_DEPENDS src/*/*/part.cmake)
foreach(script ${part_scripts})
  include(${script})
endforeach()

include(cmake/install.cmake)
