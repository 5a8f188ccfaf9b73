option(TORCHPICK_FUZZ "Build the libFuzzer program, as scripts/fuzz does" OFF)

add_library(fuzz_targets OBJECT fuzz/fuzz.c fuzz/text_targets.c fuzz/wheel_targets.c)
target_link_libraries(fuzz_targets PUBLIC core)

add_executable(fuzz_replay fuzz/replay.c)
target_link_libraries(fuzz_replay PRIVATE fuzz_targets records)

if(TORCHPICK_FUZZ)
  add_executable(fuzzer fuzz/libfuzzer.c)
  target_link_libraries(fuzzer PRIVATE fuzz_targets records)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
