ingot_part(simulation ingot_lake)
add_executable(ingot_simulate src/simulation/main.cc)
target_link_libraries(ingot_simulate PRIVATE ingot_simulation lib::cli11)
target_link_libraries(ingot_tests PRIVATE ingot_simulation)
