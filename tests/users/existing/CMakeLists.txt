# A project that knows nothing of drywarp, and was written for a machine with a card.
cmake_minimum_required(VERSION 3.22)
project(existing LANGUAGES CUDA)
enable_testing()

add_executable(subject subject.cu)
set_target_properties(subject PROPERTIES CUDA_ARCHITECTURES native)

add_test(NAME by_target COMMAND subject fine "" "a b")
set_tests_properties(by_target PROPERTIES PASS_REGULAR_EXPRESSION "7 <> <a b>")
add_test(by_name subject)
add_test(NAME by_script COMMAND sh -c "nvidia-smi -L; ./subject")
add_test(NAME overrun COMMAND subject overrun)
