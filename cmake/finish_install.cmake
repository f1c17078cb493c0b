# Run by `cmake --install` once the program and its modules are copied. install.cmake sets the variables.

cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX OUTPUT_VARIABLE prefix)
set(root "$ENV{DESTDIR}${prefix}")

file(RPATH_SET FILE "${root}/bin/ingot" NEW_RPATH "$ORIGIN/../lib/ingot")
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(RPATH_SET FILE "${root}/lib/ingot/${name}" NEW_RPATH "$ORIGIN")
endforeach()

message(STATUS "Installing: the libraries in ${root}/lib/ingot, and their notices")
execute_process(
  COMMAND ${CMAKE_COMMAND} -E env "PYTHONPATH=${checkout}/tools" "${python}" -B -s -m bundling
          --toolchain "${toolchain}" --sources "${checkout}/src" --web-pack "${web_pack}"
          --duckdb-licences "${duckdb_headers}/../licences" --root "${root}" "${program}" ${modules}
  OUTPUT_VARIABLE added OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "\n" ";" added "${added}")

set(bash_completion share/bash-completion/completions/ingot)
set(zsh_completion share/zsh/site-functions/_ingot)
set(fish_completion share/fish/vendor_completions.d/ingot.fish)
foreach(shell bash zsh fish)
  set(script "${root}/${${shell}_completion}")
  message(STATUS "Installing: ${script}")
  cmake_path(GET script PARENT_PATH folder)
  file(MAKE_DIRECTORY "${folder}")
  execute_process(COMMAND "${program}" completion ${shell} OUTPUT_FILE "${script}" COMMAND_ERROR_IS_FATAL ANY)
  list(APPEND added ${${shell}_completion})
endforeach()

list(TRANSFORM added PREPEND "${prefix}/")
list(APPEND CMAKE_INSTALL_MANIFEST_FILES ${added})
