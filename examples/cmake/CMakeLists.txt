# A CUDA project whose tests run under gpudbg, on a machine with no GPU:
#
#   cmake -B build -DCMAKE_PREFIX_PATH=WHERE_GPUDBG_IS && cmake --build build
#   ctest --test-dir build --output-on-failure
#
# One test fails, since ../scale.cu has a bug. On a GPU, add -DGPUDBG_SIMULATE=OFF.
cmake_minimum_required(VERSION 3.18)
# The simulator runs PTX, so this must not be 90-real.
set(CMAKE_CUDA_ARCHITECTURES 90 CACHE STRING "The GPUs to build for")
project(scale LANGUAGES CUDA)

find_program(GPUDBG gpudbg REQUIRED)
option(GPUDBG_SIMULATE "Run the checked tests on the CPU" ON)
# These give findings their source lines.
add_compile_options(-g $<$<COMPILE_LANGUAGE:CUDA>:-lineinfo>)

# add_checked_test(TARGET [ARGUMENT...]). An error makes the program exit with 66, so the test fails.
function(add_checked_test target)
  if(GPUDBG_SIMULATE)
    set(simulate --sim)
  endif()
  add_test(NAME ${target} COMMAND ${GPUDBG} run ${simulate} -- $<TARGET_FILE:${target}> ${ARGN})
endfunction()

enable_testing()

add_executable(scale_fixed ../scale.cu)
target_compile_definitions(scale_fixed PRIVATE FIXED)
add_checked_test(scale_fixed)

add_executable(scale_buggy ../scale.cu)
add_checked_test(scale_buggy)
